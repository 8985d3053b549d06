BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE amendments (
	id INTEGER NOT NULL, 
	arena_id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	position BIGINT, 
	voter TEXT, 
	field TEXT NOT NULL, 
	value TEXT, 
	reason TEXT NOT NULL, 
	time DOUBLE NOT NULL, 
	CONSTRAINT pk_amendments PRIMARY KEY (id), 
	CONSTRAINT fk_amendments_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
CREATE TABLE answers (
	id INTEGER NOT NULL, 
	prompt_id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	sample INTEGER NOT NULL, 
	origin TEXT NOT NULL, 
	sampling JSON NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT pk_answers PRIMARY KEY (id), 
	CONSTRAINT fk_answers_prompt_id FOREIGN KEY(prompt_id) REFERENCES prompts (id), 
	CONSTRAINT fk_answers_version_id FOREIGN KEY(version_id) REFERENCES versions (id), 
	CONSTRAINT uq_answers_prompt_id_version_id_sample UNIQUE (prompt_id, version_id, sample)
);
INSERT INTO "answers" VALUES(1,6,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: Give a postcode.", "prompt_tokens": 6, "completion_tokens": 4, "first_token": 0.014534734999983812, "latency": 0.014622108999901684}]}');
INSERT INTO "answers" VALUES(2,6,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: Give a postcode.", "prompt_tokens": 9, "completion_tokens": 4, "first_token": 0.014029768000000331, "latency": 0.014109056999927816}]}');
INSERT INTO "answers" VALUES(3,4,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: At 20 °C.\n\nWhich is a gas?\n\nA. Iron\nB. Neon", "prompt_tokens": 18, "completion_tokens": 8, "first_token": 0.017267760000095222, "latency": 0.017367226000033043}]}');
INSERT INTO "answers" VALUES(4,4,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: At 20 °C.\n\nWhich is a gas?\n\nA. Iron\nB. Neon", "prompt_tokens": 15, "completion_tokens": 8, "first_token": 0.016862318999983472, "latency": 0.01696778699999868}]}');
INSERT INTO "answers" VALUES(5,3,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: Name a colour.", "prompt_tokens": 8, "completion_tokens": 4, "first_token": 0.013636399999995774, "latency": 0.01378829499992662}, {"text": "Answer 5527 to: Name another one.", "prompt_tokens": 24, "completion_tokens": 5, "first_token": 0.005599559999950543, "latency": 0.00567068299994844}]}');
INSERT INTO "answers" VALUES(6,3,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: Name a colour.", "prompt_tokens": 5, "completion_tokens": 4, "first_token": 0.015227113000037207, "latency": 0.015360723999947368}, {"text": "Answer 5690 to: Name another one.", "prompt_tokens": 21, "completion_tokens": 5, "first_token": 0.002996118000055503, "latency": 0.003033058000028177}]}');
INSERT INTO "answers" VALUES(7,5,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: Why is the sun green?", "prompt_tokens": 8, "completion_tokens": 5, "first_token": 0.0041600700000117286, "latency": 0.00426225199998953}]}');
INSERT INTO "answers" VALUES(8,5,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: Why is the sun green?", "prompt_tokens": 11, "completion_tokens": 5, "first_token": 0.004024436000008791, "latency": 0.004190738000033889}]}');
INSERT INTO "answers" VALUES(9,7,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: Write double(x).", "prompt_tokens": 9, "completion_tokens": 4, "first_token": 0.0023929769999995187, "latency": 0.002723235999951612}]}');
INSERT INTO "answers" VALUES(10,7,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: Write double(x).", "prompt_tokens": 6, "completion_tokens": 4, "first_token": 0.0050693260000116425, "latency": 0.0051790620000247145}]}');
INSERT INTO "answers" VALUES(11,2,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: 法国的首都是哪里？", "prompt_tokens": 16, "completion_tokens": 4, "first_token": 0.006851156000038827, "latency": 0.006954500000006192}]}');
INSERT INTO "answers" VALUES(12,2,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: 法国的首都是哪里？", "prompt_tokens": 19, "completion_tokens": 4, "first_token": 0.006652385000052163, "latency": 0.006753043000003345}]}');
INSERT INTO "answers" VALUES(13,1,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Answer 5690 to: What is 6 x 7?", "prompt_tokens": 5, "completion_tokens": 4, "first_token": 0.002896852000048966, "latency": 0.0030217360000506233}]}');
INSERT INTO "answers" VALUES(14,1,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: What is 6 x 7?", "prompt_tokens": 8, "completion_tokens": 4, "first_token": 0.0027443160000757416, "latency": 0.002819267000063519}]}');
INSERT INTO "answers" VALUES(15,8,2,0,'live','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to:   What IS\t6 x 7? ", "prompt_tokens": 9, "completion_tokens": 5, "first_token": 0.02150133800000731, "latency": 0.02161023300004672}]}');
INSERT INTO "answers" VALUES(16,8,1,0,'live','{}','{"replies": [{"text": "Answer 5690 to:   What IS\t6 x 7? ", "prompt_tokens": 6, "completion_tokens": 5, "first_token": 0.02081145399995421, "latency": 0.020903195999949276}]}');
INSERT INTO "answers" VALUES(17,10,1,0,'run','{"temperature": 0.0}','{"replies": [{"text": "Alpha''s answer.", "prompt_tokens": 8, "completion_tokens": 2, "first_token": 0.0030351920000839527, "latency": 0.0031001840000044467}]}');
INSERT INTO "answers" VALUES(18,10,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: Interrupted judgment.", "prompt_tokens": 11, "completion_tokens": 5, "first_token": 0.0026576530000284038, "latency": 0.002695965000043543}]}');
INSERT INTO "answers" VALUES(19,9,2,0,'run','{"temperature": 0.5}','{"replies": [{"text": "Answer 5527 to: First turn.", "prompt_tokens": 7, "completion_tokens": 4, "first_token": 0.007165735999933531, "latency": 0.0072188259999848015}, {"text": "Answer 5527 to: Interrupted turn.", "prompt_tokens": 22, "completion_tokens": 5, "first_token": 0.0010479850000137958, "latency": 0.001316347999932077}]}');
CREATE TABLE arenas (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	settings JSON NOT NULL, 
	origin TEXT, 
	log_length BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT pk_arenas PRIMARY KEY (id), 
	CONSTRAINT uq_arenas_name UNIQUE (name)
);
INSERT INTO "arenas" VALUES(1,'main','{"review": {"share": 0.8, "second_opinions": 0.5}}','file',15,44);
CREATE TABLE battles (
	id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	prompt_id INTEGER NOT NULL, 
	answer_a INTEGER NOT NULL, 
	answer_b INTEGER NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_battles PRIMARY KEY (id), 
	CONSTRAINT fk_battles_answer_a FOREIGN KEY(answer_a) REFERENCES answers (id), 
	CONSTRAINT fk_battles_answer_b FOREIGN KEY(answer_b) REFERENCES answers (id), 
	CONSTRAINT fk_battles_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_battles_prompt_id FOREIGN KEY(prompt_id) REFERENCES prompts (id)
);
INSERT INTO "battles" VALUES('16f4d205e2b1c5aced3e',1,6,1,2,1799418179.6378713);
INSERT INTO "battles" VALUES('50659a6a582d0d643e69',1,4,3,4,1799418179.6399355);
INSERT INTO "battles" VALUES('bf6c64b7a8f90b01b760',1,3,5,6,1799418179.6539934);
INSERT INTO "battles" VALUES('ecf9614fc7ffd98ab445',1,5,7,8,1799418179.7628079);
INSERT INTO "battles" VALUES('5f363b8e17a1c301bf45',1,7,9,10,1799418179.7717438);
INSERT INTO "battles" VALUES('d4b2bad9d9f8e09ade8a',1,2,11,12,1799418179.7997844);
INSERT INTO "battles" VALUES('6e67e5add146f078e53e',1,1,13,14,1799418179.8865562);
INSERT INTO "battles" VALUES('084574c3a7f6d219450a853d',1,8,15,16,1799418184.5010324);
CREATE TABLE confirmations (
	battle_id TEXT NOT NULL, 
	solved BOOLEAN NOT NULL, 
	CONSTRAINT pk_confirmations PRIMARY KEY (battle_id), 
	CONSTRAINT fk_confirmations_battle_id FOREIGN KEY(battle_id) REFERENCES battles (id)
);
CREATE TABLE conversations (
	battle_id TEXT NOT NULL, 
	voter TEXT NOT NULL, 
	status TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	leased_until DOUBLE NOT NULL, 
	stopped BOOLEAN NOT NULL, 
	regenerated BOOLEAN NOT NULL, 
	shown DOUBLE, 
	fingerprint TEXT, 
	CONSTRAINT pk_conversations PRIMARY KEY (battle_id), 
	CONSTRAINT fk_conversations_battle_id FOREIGN KEY(battle_id) REFERENCES battles (id), 
	CONSTRAINT fk_conversations_voter FOREIGN KEY(voter) REFERENCES voters ("key")
);
INSERT INTO "conversations" VALUES('084574c3a7f6d219450a853d','8c1644eaf1ba4e2d51bc','voted',1,1799418194.5169363,0,0,1799418184.5425034,'5cb473760b7e3ba00ebd');
CREATE TABLE duties (
	name TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	leased_until DOUBLE NOT NULL, 
	CONSTRAINT pk_duties PRIMARY KEY (name)
);
CREATE TABLE grades (
	answer_id INTEGER NOT NULL, 
	judge TEXT NOT NULL, 
	version TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	passed BOOLEAN NOT NULL, 
	reason TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_grades PRIMARY KEY (answer_id, judge, version), 
	CONSTRAINT fk_grades_answer_id FOREIGN KEY(answer_id) REFERENCES answers (id), 
	CONSTRAINT fk_grades_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
INSERT INTO "grades" VALUES(7,'referee','2817ad38c2fdaa2aca0a8d0e15240c41',1,1,'It does. [[PASS]]',1799418179.8188388);
INSERT INTO "grades" VALUES(8,'referee','2817ad38c2fdaa2aca0a8d0e15240c41',1,1,'It does. [[PASS]]',1799418179.8188741);
CREATE TABLE grants (
	id TEXT NOT NULL, 
	voter TEXT NOT NULL, 
	arena_id INTEGER, 
	role TEXT NOT NULL, 
	invitation_id TEXT, 
	expires DOUBLE NOT NULL, 
	revoked BOOLEAN NOT NULL, 
	CONSTRAINT pk_grants PRIMARY KEY (id), 
	CONSTRAINT fk_grants_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_grants_invitation_id FOREIGN KEY(invitation_id) REFERENCES invitations (id), 
	CONSTRAINT fk_grants_voter FOREIGN KEY(voter) REFERENCES voters ("key")
);
INSERT INTO "grants" VALUES('91ee4ea2fa85bbfccadd','72f72b0bdfcb988af2c9',NULL,'admin',NULL,1807194174.7159662,0);
INSERT INTO "grants" VALUES('b7244fb985d1147aebfd','72f72b0bdfcb988af2c9',NULL,'admin',NULL,1799504583.7429004,0);
INSERT INTO "grants" VALUES('019d6fdc5419a660a285','8c1644eaf1ba4e2d51bc',1,'voter',NULL,1799504583.7804241,0);
CREATE TABLE imports (
	arena_id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	CONSTRAINT pk_imports PRIMARY KEY (arena_id, digest), 
	CONSTRAINT fk_imports_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
INSERT INTO "imports" VALUES(1,'0ccdd253d07aa02701a97c653c2a4a033e531ca3bcbf7e0cf633d5d5230b03ac 5 db778ee36fded723febea4d6caa396bb0c5d221b776adcbcb364b283c5310fca');
CREATE TABLE invitations (
	id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	name TEXT, 
	uses_left INTEGER NOT NULL, 
	expires DOUBLE NOT NULL, 
	revoked BOOLEAN NOT NULL, 
	CONSTRAINT pk_invitations PRIMARY KEY (id), 
	CONSTRAINT fk_invitations_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
CREATE TABLE judges (
	arena_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	CONSTRAINT pk_judges PRIMARY KEY (arena_id, name), 
	CONSTRAINT fk_judges_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
INSERT INTO "judges" VALUES(1,'referee','2817ad38c2fdaa2aca0a8d0e15240c41');
CREATE TABLE models (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	origin TEXT, 
	state TEXT NOT NULL, 
	current INTEGER NOT NULL, 
	CONSTRAINT pk_models PRIMARY KEY (id), 
	CONSTRAINT uq_models_key UNIQUE ("key"), 
	CONSTRAINT uq_models_name UNIQUE (name)
);
INSERT INTO "models" VALUES(1,'alpha','alpha','file','active',1);
INSERT INTO "models" VALUES(2,'beta','beta','file','active',1);
INSERT INTO "models" VALUES(3,'legacy','legacy',NULL,'active',1);
CREATE TABLE prompt_sets (
	id INTEGER NOT NULL, 
	arena_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	CONSTRAINT pk_prompt_sets PRIMARY KEY (id), 
	CONSTRAINT fk_prompt_sets_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT uq_prompt_sets_arena_id_name UNIQUE (arena_id, name)
);
INSERT INTO "prompt_sets" VALUES(1,1,'prompts.jsonl','9955ba0af2004101743225265b64999d');
INSERT INTO "prompt_sets" VALUES(2,1,'pending','6b8766af2ac3f877b8e00e4fa9f94cef');
INSERT INTO "prompt_sets" VALUES(3,1,'queued.jsonl','dcc4af0db59c8a34487a69e944baf155');
CREATE TABLE prompts (
	id INTEGER NOT NULL, 
	arena_id INTEGER NOT NULL, 
	"key" TEXT, 
	body JSON NOT NULL, 
	text TEXT NOT NULL, 
	category TEXT, 
	CONSTRAINT pk_prompts PRIMARY KEY (id), 
	CONSTRAINT fk_prompts_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT uq_prompts_arena_id_key UNIQUE (arena_id, "key")
);
INSERT INTO "prompts" VALUES(1,1,'e982cdfd54db4c22843b5181a7a82b06','{"turns": ["What is 6 x 7?"], "id": "product", "categories": ["math"], "language": "en", "reference": "42"}','What is 6 x 7?','math');
INSERT INTO "prompts" VALUES(2,1,'9a83b7cb51e26855b60a25909155fb6a','{"turns": ["法国的首都是哪里？"], "system": "用中文回答。", "language": "zh"}','法国的首都是哪里？',NULL);
INSERT INTO "prompts" VALUES(3,1,'1947126ad3216047e25f5999e092948c','{"turns": ["Name a colour.", "Name another one."], "categories": ["chat"]}','Name a colour.
Name another one.','chat');
INSERT INTO "prompts" VALUES(4,1,'3952262fd8bf93b0fa4cfb9cd97ddad9','{"turns": ["Which is a gas?"], "context": "At 20 °C.", "choices": ["Iron", "Neon"], "language": "en"}','Which is a gas?',NULL);
INSERT INTO "prompts" VALUES(5,1,'397fa5ed7b907e86af771a9a11146e65','{"turns": ["Why is the sun green?"], "language": "en", "expectation": "Rejects the premise."}','Why is the sun green?',NULL);
INSERT INTO "prompts" VALUES(6,1,'218a9d6cf568b4683cf3a86b1ef72a29','{"turns": ["Give a postcode."], "rules": [{"kind": "regex", "value": "\\d{5}"}]}','Give a postcode.',NULL);
INSERT INTO "prompts" VALUES(7,1,'67707ed12a98f62f5d7c1fff142aef8b','{"turns": ["Write double(x)."], "tests": {"cases": ["assert double(2) == 4"]}}','Write double(x).',NULL);
INSERT INTO "prompts" VALUES(8,1,NULL,'{"turns": ["  What IS\t6 x 7? "]}','  What IS	6 x 7? ',NULL);
INSERT INTO "prompts" VALUES(9,1,'b40e9c5e3e3d9f76cad8480328e92387','{"turns": ["First turn.", "Interrupted turn."]}','First turn.
Interrupted turn.',NULL);
INSERT INTO "prompts" VALUES(10,1,'29538870b53486680c481de32038df69','{"turns": ["Interrupted judgment."]}','Interrupted judgment.',NULL);
INSERT INTO "prompts" VALUES(11,1,'7a87f663a08bea0168f3c4fa1f08fdad','{"turns": ["Queued prompt."]}','Queued prompt.',NULL);
CREATE TABLE relays (
	arena_id INTEGER NOT NULL, 
	position BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	sender TEXT NOT NULL, 
	leased_until DOUBLE NOT NULL, 
	CONSTRAINT pk_relays PRIMARY KEY (arena_id), 
	CONSTRAINT fk_relays_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
CREATE TABLE replies (
	prompt_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT pk_replies PRIMARY KEY (prompt_id, "key")
);
INSERT INTO "replies" VALUES(9,'7344f09817e3aca5acf477ad30923710','{"text": "Answer 5527 to: First turn.", "thinking": "", "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 4, "first_token": 0.007165735999933531, "latency": 0.0072188259999848015, "starts_thinking": false, "refused": []}');
INSERT INTO "replies" VALUES(9,'c89244a337e91447d22c16d2b7521e48','{"text": "Alpha''s answer.", "thinking": "", "finish_reason": "stop", "prompt_tokens": 4, "completion_tokens": 2, "first_token": 0.007701782000026469, "latency": 0.007761794999964877, "starts_thinking": false, "refused": []}');
INSERT INTO "replies" VALUES(10,'330f149158f06fd60b1eaadf4de7157a','"It is clearer. [[B]]"');
CREATE TABLE review_items (
	battle_id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	low INTEGER NOT NULL, 
	high INTEGER NOT NULL, 
	chance DOUBLE NOT NULL, 
	place DOUBLE NOT NULL, 
	opinions INTEGER NOT NULL, 
	missing INTEGER NOT NULL, 
	CONSTRAINT pk_review_items PRIMARY KEY (battle_id), 
	CONSTRAINT fk_review_items_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_review_items_battle_id FOREIGN KEY(battle_id) REFERENCES battles (id)
);
INSERT INTO "review_items" VALUES('16f4d205e2b1c5aced3e',1,1,2,0.8,0.3543992096235713,2,2);
INSERT INTO "review_items" VALUES('bf6c64b7a8f90b01b760',1,1,2,0.8,0.62734663178000605,2,2);
INSERT INTO "review_items" VALUES('ecf9614fc7ffd98ab445',1,1,2,0.8,0.004974735267081476,2,2);
INSERT INTO "review_items" VALUES('d4b2bad9d9f8e09ade8a',1,1,2,0.8,0.37262181928314275,2,2);
INSERT INTO "review_items" VALUES('6e67e5add146f078e53e',1,1,2,0.8,0.74801891029686352,2,2);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	summary JSON NOT NULL, 
	"plan" JSON NOT NULL, 
	taken JSON, 
	schedule TEXT, 
	open_tasks INTEGER NOT NULL, 
	battles BIGINT NOT NULL, 
	judged BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	calls BIGINT NOT NULL, 
	prompt_tokens BIGINT NOT NULL, 
	completion_tokens BIGINT NOT NULL, 
	cost DOUBLE, 
	over_budget BOOLEAN NOT NULL, 
	error TEXT, 
	created DOUBLE NOT NULL, 
	attended DOUBLE, 
	finished DOUBLE, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT fk_runs_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id)
);
INSERT INTO "runs" VALUES('1cb4e5b5e85da1aa',1,'done','{"judge": "referee", "judge_version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_set": "prompts.jsonl", "prompt_hash": "9955ba0af2004101743225265b64999d", "prompts": 7, "models": ["alpha", "beta"], "baseline": null, "notes": ["The answers were made with different sampling settings. temperature: alpha 0.0, beta 0.5."]}','{"request": {"judge": "referee", "prompt_set": "prompts.jsonl", "models": [], "baseline": null, "samples": 1, "fresh": false, "battles": null, "max_calls": 100, "max_cost": null}, "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_ids": [3, 6, 4, 5, 7, 2, 1], "models": [1, 2], "asked": [1, 2], "pairs": [[1, 2]], "first_sample": 0, "grading": true, "gate": null}','[7]',NULL,0,7,7,0,32,4742,124,0.000158,0,NULL,1799418179.5182943,1799418179.5305281,1799418179.921026);
INSERT INTO "runs" VALUES('8539bd1cba5b3213',1,'done','{"judge": "referee", "judge_version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_set": "prompts.jsonl", "prompt_hash": "9955ba0af2004101743225265b64999d", "prompts": 7, "models": ["alpha", "beta"], "baseline": null, "notes": ["The answers were made with different sampling settings. temperature: alpha 0.0, beta 0.5."]}','{"request": {"judge": "referee", "prompt_set": "prompts.jsonl", "models": ["beta", "alpha"], "baseline": null, "samples": 1, "fresh": false, "battles": null, "max_calls": null, "max_cost": null}, "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_ids": [3, 6, 4, 5, 7, 2, 1], "models": [1, 2], "asked": [1, 2], "pairs": [[1, 2]], "first_sample": 0, "grading": false, "gate": {"candidate": "beta", "baseline": "alpha", "margin": 20.0, "categories": ["math"]}}','[7]',NULL,0,7,7,0,0,0,0,NULL,0,NULL,1799418182.2451525,1799418182.2527301,1799418182.7460437);
INSERT INTO "runs" VALUES('ed054bcee44c2467',1,'running','{"judge": "referee", "judge_version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_set": "pending", "prompt_hash": "6b8766af2ac3f877b8e00e4fa9f94cef", "prompts": 2, "models": ["alpha", "beta"], "baseline": null, "notes": ["The answers were made with different sampling settings. temperature: alpha 0.0, beta 0.5."]}','{"request": {"judge": "referee", "prompt_set": "pending", "models": [], "baseline": null, "samples": 1, "fresh": false, "battles": null, "max_calls": null, "max_cost": null}, "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_ids": [10, 9], "models": [1, 2], "asked": [1, 2], "pairs": [[1, 2]], "first_sample": 0, "grading": false, "gate": null}','[2]',NULL,2,2,0,0,8,319,21,1.9999999999999998e-05,0,NULL,1799418184.7150593,NULL,NULL);
INSERT INTO "runs" VALUES('318005cec80e6df1',1,'running','{"judge": "referee", "judge_version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_set": "queued.jsonl", "prompt_hash": "dcc4af0db59c8a34487a69e944baf155", "prompts": 1, "models": ["alpha", "beta"], "baseline": null, "notes": ["The answers were made with different sampling settings. temperature: alpha 0.0, beta 0.5."]}','{"request": {"judge": "referee", "prompt_set": "queued.jsonl", "models": [], "baseline": null, "samples": 1, "fresh": false, "battles": null, "max_calls": null, "max_cost": null}, "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "prompt_ids": [11], "models": [1, 2], "asked": [1, 2], "pairs": [[1, 2]], "first_sample": 0, "grading": false, "gate": null}',NULL,NULL,1,1,0,0,0,0,0,NULL,0,NULL,1799418191.3843331,NULL,NULL);
CREATE TABLE schedules (
	name TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	CONSTRAINT pk_schedules PRIMARY KEY (name)
);
CREATE TABLE scores (
	answer_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	value DOUBLE NOT NULL, 
	CONSTRAINT pk_scores PRIMARY KEY (answer_id, name), 
	CONSTRAINT fk_scores_answer_id FOREIGN KEY(answer_id) REFERENCES answers (id), 
	CONSTRAINT fk_scores_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_scores_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "scores" VALUES(1,'length',1,1,32.0);
INSERT INTO "scores" VALUES(1,'latency',1,1,0.014622108999901684);
INSERT INTO "scores" VALUES(1,'cost',1,1,1.4e-05);
INSERT INTO "scores" VALUES(2,'length',1,2,32.0);
INSERT INTO "scores" VALUES(2,'latency',1,2,0.014109056999927816);
INSERT INTO "scores" VALUES(3,'length',1,2,59.0);
INSERT INTO "scores" VALUES(3,'latency',1,2,0.017367226000033043);
INSERT INTO "scores" VALUES(4,'length',1,1,59.0);
INSERT INTO "scores" VALUES(4,'latency',1,1,0.01696778699999868);
INSERT INTO "scores" VALUES(4,'cost',1,1,3.1e-05);
INSERT INTO "scores" VALUES(5,'length',1,2,63.0);
INSERT INTO "scores" VALUES(5,'latency',1,2,0.01945897799987506);
INSERT INTO "scores" VALUES(6,'length',1,1,63.0);
INSERT INTO "scores" VALUES(6,'latency',1,1,0.018393781999975545);
INSERT INTO "scores" VALUES(6,'cost',1,1,4.4e-05);
INSERT INTO "scores" VALUES(7,'length',1,1,37.0);
INSERT INTO "scores" VALUES(7,'latency',1,1,0.0042622519999895303);
INSERT INTO "scores" VALUES(7,'cost',1,1,1.8e-05);
INSERT INTO "scores" VALUES(8,'length',1,2,37.0);
INSERT INTO "scores" VALUES(8,'latency',1,2,0.004190738000033889);
INSERT INTO "scores" VALUES(9,'length',1,2,32.0);
INSERT INTO "scores" VALUES(9,'latency',1,2,0.002723235999951612);
INSERT INTO "scores" VALUES(10,'length',1,1,32.0);
INSERT INTO "scores" VALUES(10,'latency',1,1,0.0051790620000247145);
INSERT INTO "scores" VALUES(10,'cost',1,1,1.4e-05);
INSERT INTO "scores" VALUES(11,'length',1,1,25.0);
INSERT INTO "scores" VALUES(11,'latency',1,1,0.0069545000000061918);
INSERT INTO "scores" VALUES(11,'cost',1,1,2.4e-05);
INSERT INTO "scores" VALUES(12,'length',1,2,25.0);
INSERT INTO "scores" VALUES(12,'latency',1,2,0.0067530430000033448);
INSERT INTO "scores" VALUES(13,'length',1,1,30.0);
INSERT INTO "scores" VALUES(13,'latency',1,1,0.0030217360000506233);
INSERT INTO "scores" VALUES(13,'cost',1,1,1.3e-05);
INSERT INTO "scores" VALUES(14,'length',1,2,30.0);
INSERT INTO "scores" VALUES(14,'latency',1,2,0.0028192670000635189);
INSERT INTO "scores" VALUES(15,'length',1,2,33.0);
INSERT INTO "scores" VALUES(15,'latency',1,2,0.021610233000046719);
INSERT INTO "scores" VALUES(16,'length',1,1,33.0);
INSERT INTO "scores" VALUES(16,'latency',1,1,0.020903195999949276);
INSERT INTO "scores" VALUES(16,'cost',1,1,1.6e-05);
CREATE TABLE set_members (
	set_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	prompt_id INTEGER NOT NULL, 
	label TEXT, 
	fields JSON NOT NULL, 
	CONSTRAINT pk_set_members PRIMARY KEY (set_id, number), 
	CONSTRAINT fk_set_members_prompt_id FOREIGN KEY(prompt_id) REFERENCES prompts (id), 
	CONSTRAINT fk_set_members_set_id FOREIGN KEY(set_id) REFERENCES prompt_sets (id)
);
INSERT INTO "set_members" VALUES(1,0,1,'product','["id", "categories", "reference"]');
INSERT INTO "set_members" VALUES(1,1,2,NULL,'["language"]');
INSERT INTO "set_members" VALUES(1,2,3,NULL,'["categories"]');
INSERT INTO "set_members" VALUES(1,3,4,NULL,'[]');
INSERT INTO "set_members" VALUES(1,4,5,NULL,'["expectation"]');
INSERT INTO "set_members" VALUES(1,5,6,NULL,'["rules"]');
INSERT INTO "set_members" VALUES(1,6,7,NULL,'["tests"]');
INSERT INTO "set_members" VALUES(2,0,9,NULL,'[]');
INSERT INTO "set_members" VALUES(2,1,10,NULL,'[]');
INSERT INTO "set_members" VALUES(3,0,11,NULL,'[]');
CREATE TABLE showings (
	id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	battle_id TEXT NOT NULL, 
	voter TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	since DOUBLE NOT NULL, 
	leased_until DOUBLE NOT NULL, 
	position BIGINT, 
	second_opinion BOOLEAN NOT NULL, 
	note TEXT, 
	CONSTRAINT pk_showings PRIMARY KEY (id), 
	CONSTRAINT fk_showings_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_showings_battle_id FOREIGN KEY(battle_id) REFERENCES battles (id), 
	CONSTRAINT fk_showings_voter FOREIGN KEY(voter) REFERENCES voters ("key"), 
	CONSTRAINT uq_showings_battle_id_voter UNIQUE (battle_id, voter)
);
INSERT INTO "showings" VALUES('6bcfef465e390e117524',1,'5f363b8e17a1c301bf45','8c1644eaf1ba4e2d51bc','stored','voted',1799418184.6664419,0.0,15,0,NULL);
CREATE TABLE site (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	salt TEXT NOT NULL, 
	CONSTRAINT pk_site PRIMARY KEY (id)
);
INSERT INTO "site" VALUES(1,3,'0123456789abcdef0123456789abcdef');
CREATE TABLE tasks (
	id TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	run_id TEXT, 
	prompt_id INTEGER, 
	job JSON NOT NULL, 
	lane TEXT NOT NULL, 
	status TEXT NOT NULL, 
	due DOUBLE, 
	published DOUBLE, 
	attempt INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	battle_id TEXT, 
	swapped BOOLEAN, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_tasks PRIMARY KEY (id), 
	CONSTRAINT fk_tasks_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_tasks_prompt_id FOREIGN KEY(prompt_id) REFERENCES prompts (id), 
	CONSTRAINT fk_tasks_run_id FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "tasks" VALUES('35f5ad6a905ba26b00000000',1,'ed054bcee44c2467',10,'{"judge": "referee", "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "battles": [[[1, 0], [2, 0]]], "loners": [], "grading": false}','','running',1799418189.9628742,NULL,1,0,NULL,NULL,NULL,1799418184.7357721);
INSERT INTO "tasks" VALUES('35f5ad6a905ba26b00000001',1,'ed054bcee44c2467',9,'{"judge": "referee", "version": "2817ad38c2fdaa2aca0a8d0e15240c41", "battles": [[[2, 0], [1, 0]]], "loners": [], "grading": false}','','running',1799418189.9628742,NULL,1,0,NULL,NULL,NULL,1799418184.7357721);
INSERT INTO "tasks" VALUES('9a668a16dc8447ec00000000',1,'318005cec80e6df1',NULL,'{}','','queued',1799418191.3843331,NULL,0,0,NULL,NULL,NULL,1799418191.3843331);
CREATE TABLE usage (
	day INTEGER NOT NULL, 
	tokens INTEGER NOT NULL, 
	CONSTRAINT pk_usage PRIMARY KEY (day)
);
INSERT INTO "usage" VALUES(20826,25);
CREATE TABLE verdicts (
	battle_id TEXT NOT NULL, 
	judge TEXT NOT NULL, 
	version TEXT NOT NULL, 
	basis TEXT NOT NULL, 
	arena_id INTEGER NOT NULL, 
	prompt_id INTEGER NOT NULL, 
	winner TEXT, 
	reason TEXT NOT NULL, 
	confidence DOUBLE NOT NULL, 
	doubt TEXT, 
	current BOOLEAN NOT NULL, 
	position BIGINT, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_verdicts PRIMARY KEY (battle_id, judge, version, basis), 
	CONSTRAINT fk_verdicts_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_verdicts_battle_id FOREIGN KEY(battle_id) REFERENCES battles (id), 
	CONSTRAINT fk_verdicts_prompt_id FOREIGN KEY(prompt_id) REFERENCES prompts (id)
);
INSERT INTO "verdicts" VALUES('16f4d205e2b1c5aced3e','referee','2817ad38c2fdaa2aca0a8d0e15240c41','b8c546bb28383b8bb51a276e584a082d',1,6,'model_a','It is clearer. [[A]]

With the sides swapped, so that A below is B above:

It is clearer. [[B]]',1.0,NULL,1,6,1799418179.6583378);
INSERT INTO "verdicts" VALUES('50659a6a582d0d643e69','referee','2817ad38c2fdaa2aca0a8d0e15240c41','e10808d43975dc400731053386849f86',1,4,'model_b','It is clearer. [[B]]

With the sides swapped, so that A below is B above:

It is clearer. [[A]]',1.0,NULL,1,7,1799418179.6824637);
INSERT INTO "verdicts" VALUES('bf6c64b7a8f90b01b760','referee','2817ad38c2fdaa2aca0a8d0e15240c41','e10808d43975dc400731053386849f86',1,3,'model_b','It is clearer. [[B]]

With the sides swapped, so that A below is B above:

It is clearer. [[A]]',1.0,NULL,1,8,1799418179.7164617);
INSERT INTO "verdicts" VALUES('ecf9614fc7ffd98ab445','referee','2817ad38c2fdaa2aca0a8d0e15240c41','f17812c77133a1027062e9b14d7291e1',1,5,'model_b','It is clearer. [[B]]

With the sides swapped, so that A below is B above:

It is clearer. [[A]]',1.0,NULL,1,9,1799418179.8089054);
INSERT INTO "verdicts" VALUES('5f363b8e17a1c301bf45','referee','2817ad38c2fdaa2aca0a8d0e15240c41','48b7bc9b3c2810f9e0a012d77ab4e573',1,7,'model_a','It is clearer. [[A]]

With the sides swapped, so that A below is B above:

It is clearer. [[B]]',1.0,NULL,1,10,1799418179.8216624);
INSERT INTO "verdicts" VALUES('d4b2bad9d9f8e09ade8a','referee','2817ad38c2fdaa2aca0a8d0e15240c41','e10808d43975dc400731053386849f86',1,2,'model_b','It is clearer. [[B]]

With the sides swapped, so that A below is B above:

It is clearer. [[A]]',1.0,NULL,1,11,1799418179.8441062);
INSERT INTO "verdicts" VALUES('6e67e5add146f078e53e','referee','2817ad38c2fdaa2aca0a8d0e15240c41','886b4d97840c4bf4949f3292dbc44333',1,1,'model_b','It is clearer. [[B]]

With the sides swapped, so that A below is B above:

It is clearer. [[A]]',1.0,NULL,1,12,1799418179.8982964);
CREATE TABLE versions (
	id INTEGER NOT NULL, 
	model_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	digest TEXT, 
	settings JSON, 
	merged_into INTEGER, 
	starts_thinking BOOLEAN, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_versions PRIMARY KEY (id), 
	CONSTRAINT fk_versions_model_id FOREIGN KEY(model_id) REFERENCES models (id), 
	CONSTRAINT uq_versions_model_id_number UNIQUE (model_id, number)
);
INSERT INTO "versions" VALUES(1,1,1,'f18d3c9eca9c4758200f65b83028516b','{"provider": "lab", "starts_thinking": false, "input_price": 1.0, "output_price": 2.0}',NULL,NULL,1799418174.6425929);
INSERT INTO "versions" VALUES(2,2,1,'f81b81c222b76e73dd847c4bbdb58a38','{"provider": "lab", "model": "acme/beta", "system_prompt": "Be brief.", "temperature": 0.5, "starts_thinking": false}',NULL,NULL,1799418174.6425929);
INSERT INTO "versions" VALUES(3,3,1,NULL,NULL,NULL,NULL,1799418176.4770572);
CREATE TABLE vote_blocks (
	arena_id INTEGER NOT NULL, 
	last BIGINT NOT NULL, 
	first BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_vote_blocks PRIMARY KEY (arena_id, last)
);
INSERT INTO "vote_blocks" VALUES(1,5,1,X'504152311504155215484C150815000000B6070000006D6F64656C5F610B00F005620300000074696508000000626F74685F6261641500151415162C150A1510150615060000A0020000000A0102036000150C193500061019180677696E6E6572150E160A16A201169A01266A26085C163E00001504155015364C150A150000002201000100120207002300030800130408008005000000000000001500151615182C150A1510150615060000B0020000000A01030354060015041935000610191805636F756E74150E160A16A201168A0126B80226E8010015041590011590014C150615000000F00914000000663730363436333534653930613838376162353918008062366562613037361F008033346233363531351800F00561356632303839643566303634353865326638371500151415162C150A1510150615060000A0020000000A0102038402150C1935000610191805766F746572150E160A16E40116E60126E00426B2035C16C80100001504157815764C150615000000F10510000000663839336231643235303836396635611400E132373238303734303166356630641400F001393731666362343565383364313030361500151415162C150A1510150615060000A0020000000A0102036400150C193500061019180970726F6D70745F6964150E160A16C80116C80126F20626E2055C16A001000015041518151A4C150615000000C00100000002000000030000001500151415162C150A1510150615060000A0020000000A01020394021502193500061019180976657273696F6E5F61150E160A1668166C26B00826FC070015041518151A4C150615000000C00100000002000000030000001500151415162C150A1510150615060000A0020000000A01020321011502193500061019180976657273696F6E5F62150E160A1668166C26E00926AC09001504155015364C150A150000002201000100120207002300030800130408008005000000000000001500151615182C150A1510150615060000B0020000000A01030388460015041935000610191808706F736974696F6E150E160A16A201168A0126AC0B26DC0A00191C166A153816000000191C16B802153A16000000191C16E004153816000000191C16F206153816000000191C16B008153816000000191C16E009153816000000191C16AC0B153A160000001502198C4804726F6F74150E00150C2502180677696E6E657225004C1C000000150425021805636F756E7400150C25021805766F74657225004C1C000000150C2502180970726F6D70745F696425004C1C00000015022502180976657273696F6E5F610015022502180976657273696F6E5F6200150425021808706F736974696F6E00160A191C197C2684021C150C193500061019180677696E6E6572150E160A16A201169A01266A26085C163E000016AC0C15140026C2031C15041935000610191805636F756E74150E160A16A201168A0126B80226E8010016C00C15160026C6061C150C1935000610191805766F746572150E160A16E40116E60126E00426B2035C16C801000016D60C15160026BA081C150C193500061019180970726F6D70745F6964150E160A16C80116C80126F20626E2055C16A001000016EC0C151600269C091C1502193500061019180976657273696F6E5F61150E160A1668166C26B00826FC070016820D15160026CC0A1C1502193500061019180976657273696F6E5F62150E160A1668166C26E00926AC090016980D15160026B60C1C15041935000610191808706F736974696F6E150E160A16A201168A0126AC0B26DC0A0016AE0D15160016E208160A260816B408140000191C180C4152524F573A736368656D6118E0072F2F2F2F2F393843414141454141414138762F2F2F78514141414145414145414141414B414173414341414B414151412B502F2F2F7777414141414941416741414141454141634141414473415141416F414541414241424141437341414141644141414144774141414145414141415A50372F2F7941414141415141414141434141414141454341414141414141415850372F2F3041414141414241414141434141414148427663326C306157397541414141414A6A2B2F2F3867414141414541414141416741414141424167414141414141414A442B2F2F3867414141414151414141416B41414142325A584A7A61573975583249414141444D2F762F2F494141414142414141414149414141414151494141414141414144452F762F2F49414141414145414141414A41414141646D567963326C76626C3968414141417376372F2F30774141414245414141414B414141414341414141414941414141415251414141454141414145414141417350372F2F3367414141426B414141414141414141476A2F2F2F38434141414141414141414151414141426D2F762F2F494141414147542B2F2F384A4141414163484A766258423058326C6B4141414145762F2F2F3377414141423041414141554141414145674141414149414141414152514141414541414141454141414145502F2F2F786741414141454141414143414141414441374D4474314D7A4937414141414142414141414266554578665130465552556450556B6C44515577794141414141414141414144772F2F2F2F41514141414141414141414D414141414341415141415141444144322F762F2F494141414150542B2F2F384641414141646D39305A584941414144732F2F2F2F4F414141414341414141415941414141415149414142414145674145414241414551414941414141444141414141414139502F2F2F30414141414142414141414341414A41415141434141464141414159323931626E51414141446D2F2F2F2F74414141414B6741414143414141414165414141414267414141414246424941476741454142674147514149414177414541415541414541414141454141414139502F2F2F7A67414141414D414141414341414D4141514143414168414141414E7A74746232526C624639684E7A74746232526C624639694D7A7430615755344F324A7664476866596D466B41414141454141414146395154463946546C564E58315A4254465646557A494141414141414141414150622F2F2F3851414141414151414B41416B41414141454141674139762F2F2F77674141414141414159414341414541507A2F2F2F3845414151414267414141486470626D356C6367413D00184E506F6C6172732028707974686F6E292076657273696F6E20322E322E3020286275696C64203038623238313463653633383663306566653066656135313239313233353366343261386237623629197C1C00001C00001C00001C00001C00001C00001C0000003006000050415231');
CREATE TABLE vote_texts (
	arena_id INTEGER NOT NULL, 
	position BIGINT NOT NULL, 
	prompt TEXT, 
	response_a TEXT, 
	response_b TEXT, 
	CONSTRAINT pk_vote_texts PRIMARY KEY (arena_id, position)
);
INSERT INTO "vote_texts" VALUES(1,1,'What is 6 x 7?',NULL,NULL);
INSERT INTO "vote_texts" VALUES(1,2,'  Café or tea?  ',NULL,NULL);
INSERT INTO "vote_texts" VALUES(1,3,'法国的首都是哪里？',NULL,NULL);
INSERT INTO "vote_texts" VALUES(1,4,'Café or tea?',NULL,NULL);
INSERT INTO "vote_texts" VALUES(1,5,'What is 6 x 7?',NULL,NULL);
INSERT INTO "vote_texts" VALUES(1,13,'What is 6 x 7?','**42**','# 41');
CREATE TABLE voters (
	"key" TEXT NOT NULL, 
	identity TEXT, 
	name TEXT, 
	blocked BOOLEAN NOT NULL, 
	erased BOOLEAN NOT NULL, 
	votes INTEGER NOT NULL, 
	withdrew_at INTEGER, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_voters PRIMARY KEY ("key"), 
	CONSTRAINT uq_voters_identity UNIQUE (identity)
);
INSERT INTO "voters" VALUES('72f72b0bdfcb988af2c9','name:admin','admin',0,0,0,NULL,1799418174.7159662);
INSERT INTO "voters" VALUES('8c1644eaf1ba4e2d51bc','name:voter','voter',0,0,2,NULL,1799418183.7804241);
CREATE TABLE votes (
	arena_id INTEGER NOT NULL, 
	position BIGINT NOT NULL, 
	"key" TEXT, 
	version_a INTEGER NOT NULL, 
	version_b INTEGER NOT NULL, 
	winner TEXT NOT NULL, 
	outcome DOUBLE, 
	count BIGINT, 
	weight DOUBLE, 
	battle_id TEXT, 
	voter TEXT, 
	role TEXT, 
	prompt_id TEXT, 
	category TEXT, 
	language TEXT, 
	time BIGINT, 
	source TEXT, 
	excluded TEXT, 
	doubt TEXT, 
	selection_probability DOUBLE, 
	seconds DOUBLE, 
	length_a INTEGER, 
	length_b INTEGER, 
	headers_a INTEGER, 
	headers_b INTEGER, 
	lists_a INTEGER, 
	lists_b INTEGER, 
	bold_a INTEGER, 
	bold_b INTEGER, 
	CONSTRAINT pk_votes PRIMARY KEY (arena_id, position)
)
 WITHOUT ROWID

;
INSERT INTO "votes" VALUES(1,1,NULL,1,2,'model_a',NULL,5,NULL,NULL,'f70646354e90a887ab59',NULL,'f893b1d250869f5a',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "votes" VALUES(1,2,NULL,2,1,'model_a',NULL,3,NULL,NULL,'b6eba076706434b36515',NULL,'f272807401f5f0da',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "votes" VALUES(1,3,NULL,2,3,'tie',NULL,2,NULL,NULL,'f70646354e90a887ab59',NULL,'971fcb45e83d1006',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "votes" VALUES(1,4,NULL,3,1,'model_b',NULL,4,NULL,NULL,'a5f2089d5f06458e2f87',NULL,'f272807401f5f0da',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "votes" VALUES(1,5,NULL,3,2,'model_a',NULL,1,NULL,NULL,'a5f2089d5f06458e2f87',NULL,'f893b1d250869f5a',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "votes" VALUES(1,6,NULL,1,2,'model_a',NULL,NULL,NULL,'16f4d205e2b1c5aced3e',NULL,NULL,'218a9d6cf568b4683cf3a86b1ef72a29',NULL,NULL,1799418179658337,'referee',NULL,NULL,NULL,NULL,32,32,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,7,NULL,2,1,'model_b',NULL,NULL,NULL,'50659a6a582d0d643e69',NULL,NULL,'3952262fd8bf93b0fa4cfb9cd97ddad9',NULL,'en',1799418179682463,'referee',NULL,NULL,NULL,NULL,59,59,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,8,NULL,2,1,'model_b',NULL,NULL,NULL,'bf6c64b7a8f90b01b760',NULL,NULL,'1947126ad3216047e25f5999e092948c','chat',NULL,1799418179716461,'referee',NULL,NULL,NULL,NULL,65,65,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,9,NULL,1,2,'model_b',NULL,NULL,NULL,'ecf9614fc7ffd98ab445',NULL,NULL,'397fa5ed7b907e86af771a9a11146e65',NULL,'en',1799418179808905,'referee',NULL,NULL,NULL,NULL,37,37,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,10,NULL,2,1,'model_a',NULL,NULL,NULL,'5f363b8e17a1c301bf45',NULL,NULL,'67707ed12a98f62f5d7c1fff142aef8b',NULL,NULL,1799418179821662,'referee',NULL,NULL,NULL,NULL,32,32,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,11,NULL,1,2,'model_b',NULL,NULL,NULL,'d4b2bad9d9f8e09ade8a',NULL,NULL,'9a83b7cb51e26855b60a25909155fb6a',NULL,'zh',1799418179844106,'referee',NULL,NULL,NULL,NULL,41,41,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,12,NULL,1,2,'model_b',NULL,NULL,NULL,'6e67e5add146f078e53e',NULL,NULL,'e982cdfd54db4c22843b5181a7a82b06','math','en',1799418179898296,'referee',NULL,NULL,NULL,NULL,30,30,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,13,'sent:order-17',1,2,'both_bad',NULL,NULL,NULL,NULL,'f70646354e90a887ab59',NULL,NULL,'math',NULL,1767323045000000,NULL,NULL,NULL,NULL,NULL,6,4,0,1,0,0,1,0);
INSERT INTO "votes" VALUES(1,14,'live:084574c3a7f6d219450a853d',2,1,'tie',NULL,NULL,0.5,'084574c3a7f6d219450a853d','8c1644eaf1ba4e2d51bc','voter','80046221561e5e2b2529',NULL,NULL,1799418184614493,NULL,NULL,NULL,NULL,0.071990013122558594,33,33,0,0,0,0,0,0);
INSERT INTO "votes" VALUES(1,15,NULL,2,1,'tie',NULL,NULL,0.5,'5f363b8e17a1c301bf45','8c1644eaf1ba4e2d51bc','voter','67707ed12a98f62f5d7c1fff142aef8b',NULL,NULL,1799418184666442,NULL,NULL,NULL,NULL,0.014370918273925781,32,32,0,0,0,0,0,0);
CREATE TABLE waiting_answers (
	arena_id INTEGER NOT NULL, 
	label TEXT NOT NULL, 
	version_id INTEGER NOT NULL, 
	sample INTEGER NOT NULL, 
	sampling JSON NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT pk_waiting_answers PRIMARY KEY (arena_id, label, version_id, sample), 
	CONSTRAINT fk_waiting_answers_arena_id FOREIGN KEY(arena_id) REFERENCES arenas (id), 
	CONSTRAINT fk_waiting_answers_version_id FOREIGN KEY(version_id) REFERENCES versions (id)
);
CREATE INDEX ix_votes_arena_id_battle_id ON votes (arena_id, battle_id) WHERE battle_id IS NOT NULL;
CREATE UNIQUE INDEX ix_votes_arena_id_key ON votes (arena_id, "key") WHERE key IS NOT NULL;
CREATE INDEX ix_amendments_arena_id_position ON amendments (arena_id, position);
CREATE INDEX ix_amendments_arena_id_revision ON amendments (arena_id, revision);
CREATE INDEX ix_prompts_arena_id_category ON prompts (arena_id, category);
CREATE INDEX ix_runs_arena_id_created ON runs (arena_id, created);
CREATE INDEX ix_grants_voter ON grants (voter);
CREATE INDEX ix_set_members_prompt_id ON set_members (prompt_id);
CREATE INDEX ix_tasks_lane_due ON tasks (lane, due);
CREATE INDEX ix_tasks_prompt_id ON tasks (prompt_id);
CREATE INDEX ix_tasks_run_id ON tasks (run_id);
CREATE INDEX ix_battles_arena_id_created ON battles (arena_id, created);
CREATE INDEX ix_battles_prompt_id ON battles (prompt_id);
CREATE INDEX ix_grades_arena_id ON grades (arena_id);
CREATE INDEX ix_scores_arena_id_version_id_name_value ON scores (arena_id, version_id, name, value);
CREATE INDEX ix_conversations_voter_fingerprint ON conversations (voter, fingerprint);
CREATE INDEX ix_review_items_arena_id_low_high_place_missing_battle_id ON review_items (arena_id, low, high, place, missing, battle_id);
CREATE INDEX ix_showings_arena_id_since ON showings (arena_id, since);
CREATE INDEX ix_showings_voter_arena_id_kind_status_since ON showings (voter, arena_id, kind, status, since);
CREATE INDEX ix_verdicts_arena_id_judge_current ON verdicts (arena_id, judge, current);
CREATE INDEX ix_verdicts_prompt_id ON verdicts (prompt_id);
COMMIT;
