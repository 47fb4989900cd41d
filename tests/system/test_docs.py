"""The manual's examples work, and its links lead somewhere.

A block's language says what is done with it: `sh` and `python` are run, in the page's order.
`bash` and `py` cannot run here, and are parsed. `toml` must be settings, and `json` JSON.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer
from camera_support import free_port
from markdown_it import MarkdownIt
from service_support import Running
from typer.testing import CliRunner

from canthus.app import cli
from canthus.app.settings import read_settings
from canthus.gallery import Gallery
from canthus.gallery.location import default_folder

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted(CHECKOUT.glob("docs/*.md"))]
START_EMPTY = {"README.md", "enrolling.md", "3d.md"}
PEOPLE = {"Alice": 1, "Bob": 2, "Carol": 3}
RUN_ELSEWHERE = re.compile(
    r"^(make|git clone|cd canthus|(\S*/)?(pip install|canthus demo)|(source|\.) \S*activate)\b.*",
    re.MULTILINE,
)
"""Setting up is what .ci/run does, and the demo has tests/app/test_demo.py."""
SHELL_WORDS = re.compile(r"[|&;<>()]+")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    fences = [token for token in tokens(page) if token.type == "fence"]
    return [(fence.info, fence.content) for fence in fences if fence.info in languages]


def lines_of(script):
    joined = script.replace("\\\n", " ").replace(".venv/bin/canthus", "canthus")
    return [line for line in joined.splitlines() if line.strip() and not line.startswith("#")]


def canthus_commands(script):
    """The arguments of each, wherever it stands in a pipeline."""
    for line in lines_of(script):
        if start := re.search(r"(?:^|[|&;(])\s*(?:\w+=\S+\s+)*canthus ", line):
            lexer = shlex.shlex(line[start.end() :], posix=True, punctuation_chars=True)
            lexer.whitespace_split, words = True, []
            for word in lexer:
                if SHELL_WORDS.fullmatch(word):
                    break
                words.append(word)
            yield words


def parse(words):
    """Raises unless the real command line takes these words. Runs nothing."""
    command, context = typer.main.get_command(cli.build()), None
    while hasattr(command, "commands"):
        context = typer.Context(command, context)
        if words[0] in command.commands:
            name, *words = words
        else:
            assert context.parent, f"there is no command {words[0]}"
            name = "site"
        command = command.commands[name]
    command.make_context(name, words, context)


def anchors(page):
    found = tokens(page)
    titles = [found[i + 1].content for i, one in enumerate(found) if one.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (c.attrGet("href") or c.attrGet("src") for c in children)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        is_local = not re.match("[a-z]+:", link)
        if is_local and not (target.exists() and (not anchor or anchor in anchors(target))):
            yield link


@every_page
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_readme_leads_to_every_page():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    assert [p.name for p in CHECKOUT.glob("docs/*.md") if f"docs/{p.name}" not in readme] == []


@every_page
def test_what_cannot_be_run_is_well_formed(page, tmp_path):
    for language, text in blocks(page, "bash", "py", "toml", "json"):
        if language == "bash":
            subprocess.run(["bash", "-n"], input=text, text=True, check=True)
            for words in canthus_commands(text):
                if not {"--help", "--version"} & set(words):
                    parse(words)
        elif language == "py":
            compile(text, page.name, "exec")
        elif language == "toml":
            (tmp_path / "canthus.toml").write_text(text, encoding="utf-8")
            read_settings(tmp_path / "canthus.toml")
        else:
            json.loads(text)


def test_a_wrong_link_command_or_option_would_be_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](#gone) ![3](gone.png) [4](page.md#a-b-c)")
    assert list(broken_links(page)) == ["#gone", "gone.png"]
    (words,) = canthus_commands("A=1 canthus eval 'my people' --enroll 2 | head # comment")
    parse(words)
    with pytest.raises(AssertionError, match="no command"):
        parse(["enrole", "Alice"])
    with pytest.raises(Exception, match="No such option"):
        parse([*words, "--plot"])


@pytest.fixture(scope="module")
def files(cast, tmp_path_factory):
    """What the examples may take for granted, and a gallery of its three people."""
    folder = tmp_path_factory.mktemp("examples")
    copies = {
        "alice2.jpg": cast.photo(1, 15),
        "visitor.jpg": cast.photo(1, -15),
        "stranger.jpg": cast.photo(9),
        "alice.mp4": cast.video(1),
        "door.mp4": cast.video(1, 9),
    }
    for name, number in PEOPLE.items():
        copies[f"{name.lower()}.jpg"] = copies[f"people/{name}/1.jpg"] = cast.photo(number)
        copies[f"people/{name}/2.jpg"] = cast.photo(number, 15)
    for name, source in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    shutil.copytree(cast.scan(2).parent, folder, dirs_exist_ok=True)
    (folder / cast.scan(2).name).rename(folder / "bob.obj")
    labels = cast.video(1, 9).with_suffix(".json").read_text()
    (folder / "door.json").write_text(labels.replace(cast.name(1), "Alice"))
    return folder


def run_until_someone_is_named(words):
    local = f"127.0.0.1:{free_port()}"
    with Running(*(re.sub(r"^[\w.]+:\d+$", local, word) for word in words)) as service:
        service.expect("identified")
        assert service.finish(signal.SIGINT) == 0


def run_shell(script):
    """Plain commands are run in this process, which spares each its imports."""
    lines = lines_of(script)
    if all(re.fullmatch(r"canthus [^|&;<>$*`]*(#.*)?", line) for line in lines):
        for words in canthus_commands("\n".join(lines)):
            if words[0] == "run":
                run_until_someone_is_named(words)
                continue
            result = CliRunner().invoke(cli.build(), words, catch_exceptions=False)
            assert result.exit_code == 0, (words, result.output)
    else:
        command = ["bash", "-e", "-o", "pipefail", "-c", "\n".join(lines)]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, files, enrolled, cast, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if page.name not in START_EMPTY:
        with Gallery(shutil.copytree(enrolled, default_folder())) as gallery:
            for name, number in PEOPLE.items():
                gallery.rename(cast.name(number), name)
    variables, on_termination = {}, signal.getsignal(signal.SIGTERM)
    for language, text in blocks(page, "sh", "python"):
        text = RUN_ELSEWHERE.sub("", text)
        text = re.sub(r"""rtsp://\S*\.example[^\s'"]*""", "door.mp4", text)
        assert not re.search(r"(?<!ipc)://(?!127\.0\.0\.1\b)", text), "names another host"
        if language == "python":
            exec(compile(text, page.name, "exec"), variables)
        else:
            run_shell(text)
    signal.signal(signal.SIGTERM, on_termination)
