"""The lease protocol of tasks."""

from dataclasses import replace

from leitai.runs.leases import TASK_LEASE_SECONDS, AttemptOutcome, complete_tasks, lease_tasks
from leitai.runtime.site import open_site
from leitai.store.runs import find_run_row
from leitai.store.tasks import SHARED_QUEUE_NAME, list_due_task_ids


def test_an_expired_lease_is_reassigned_and_its_outcome_is_ignored(invoke_cli, run_inputs):
    run_id = invoke_cli("run", "prompts.jsonl", "--judge", "rules", "--detach").stdout.strip()
    with open_site() as site, site.datastore.begin_transaction() as transaction:
        connection = transaction.connection
        task_ids = list(list_due_task_ids(connection, SHARED_QUEUE_NAME, transaction.now, 10))
        [expired_lease] = lease_tasks(transaction, task_ids)
        assert lease_tasks(transaction, task_ids) == [None]
        transaction = replace(transaction, now=transaction.now + TASK_LEASE_SECONDS + 1)
        [current_lease] = lease_tasks(transaction, task_ids)
        complete_tasks(transaction, [AttemptOutcome(expired_lease, error="Too late.")])
        assert find_run_row(connection, run_id).status == "running"
        complete_tasks(transaction, [AttemptOutcome(current_lease, error="Broken.")])
        assert find_run_row(connection, run_id).status == "failed"
