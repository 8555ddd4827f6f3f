import json
import math

from mcutool.support.documents import json_document


def test_what_json_cannot_hold_becomes_text_at_any_depth():
    text = json_document(3, {"errors": (0.5, math.inf), "layers": [{"own": math.nan}]})
    assert json.loads(text) == {"format": 3, "errors": [0.5, "inf"], "layers": [{"own": "nan"}]}
