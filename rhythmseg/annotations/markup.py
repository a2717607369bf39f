"""XML, read so that it can neither reach other files nor grow, and written so that any label stays text."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from rhythmseg.errors import InputError
from rhythmseg.files import read_bytes

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read(path: Path, root_tag: str, program: str) -> Element:
    remedy = f"Save it again from {program}."
    try:
        root: Element = fromstring(read_bytes(path))
    except DefusedXmlException:
        raise InputError(f"defines XML entities, which are never read. {remedy}") from None
    except ElementTree.ParseError as error:
        raise InputError(f"is cut off, or is not XML. {remedy}", line=error.position[0]) from None
    if root.tag != root_tag:
        raise InputError(f"is not a file of {program}. {remedy}")
    return root


def write(root: Element, doctype: str = "") -> str:
    ElementTree.indent(root)
    body = NOT_IN_XML.sub(" ", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}{body}\n'
