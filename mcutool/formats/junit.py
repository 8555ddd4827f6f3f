"""Writes test results in the XML that CI servers read."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

_NOT_IN_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(
    suite_name: str,
    properties: Mapping[str, object],
    failures: Mapping[str, Sequence[str]],
    skipped: str | None,
) -> str:
    """`failures` says why each case failed, if it did. `skipped` says why no case counts."""
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(failures)),
        failures=str(sum(map(bool, failures.values()))),
        errors="0",
        skipped=str(len(failures) if skipped else 0),
    )
    listed = SubElement(suite, "properties")
    for name, value in properties.items():
        SubElement(listed, "property", name=name, value=str(value))
    for name, messages in failures.items():
        case = SubElement(suite, "testcase", classname=suite_name, name=name)
        if messages:
            SubElement(case, "failure", message=messages[0]).text = "\n".join(messages)
        elif skipped:
            SubElement(case, "skipped", message=skipped)
    indent(root)
    text = tostring(root, encoding="unicode")
    # XML has no way to write most control characters, so they are spelled as Python would.
    text = _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
