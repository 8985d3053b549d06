"""The false positive rate of loop detection. `test_rules.py` covers the true positives."""

from leitai.formats.contents import read_path
from leitai.judges.degenerate_output import detect_degenerate_output


def test_real_answers_are_rarely_detected_as_loops(reference_data_directory):
    answers = read_path(reference_data_directory / "arena-hard").answers
    assert len(answers) == 1000
    assert (
        sum(
            detect_degenerate_output(imported.answer) == "is stuck in a repetition loop"
            for imported in answers
        )
        <= 2
    )
