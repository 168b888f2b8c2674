"""Reading the manual's pages."""

import re

from support import ROOT

DOCS = ROOT / "docs"


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
