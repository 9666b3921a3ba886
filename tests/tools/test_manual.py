"""What can be checked of the manual: its links, and its lists of options and of passes."""

import re

from harness import ROOT, npuvae

PAGES = [ROOT / "README.md", ROOT / "samples/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_of(page):
    """The file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links_of(PAGES[0])} == set()


def test_each_command_has_a_section_with_its_options():
    sections = (ROOT / "docs/command-line.md").read_text().split("\n## ")
    commands = re.findall(r"^  ([a-z-]+)  ", npuvae("--help").stdout.split("Subcommands")[1], re.M)
    assert "decode" in commands
    for command in commands:
        (section,) = [text for text in sections if command in text.splitlines()[0].split()]
        options = re.findall(r"^  (?:-\w,)?(--[\w-]+)", npuvae(command, "--help").stdout, re.M)
        missing = set(options) - set(re.findall(r"--[\w-]+", section)) - {"--help", "--output"}
        assert missing == set(), command


def test_the_tables_of_passes_are_complete():
    definitions = "".join(file.read_text() for file in (ROOT / "compiler").rglob("*.td"))
    tables = "".join(
        (ROOT / "docs" / name).read_text() for name in ("front-end.md", "architecture.md")
    )
    listed = re.findall(r"^\| `([a-z0-9]+(?:-[a-z0-9]+)+)` \|", tables, re.M)
    assert listed
    assert set(listed) == set(re.findall(r'Pass<"([\w-]+)"', definitions))
