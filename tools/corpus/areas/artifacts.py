"""Emitting outputs, and the files that they become."""

from corpus.drafts import Runs, case, run
from corpus.parts import DONE, out
from ingot_conform.suite.builder import agent, ask, branch, checkpoint, emit, items, ref
from ingot_ref.errors import MalformedIr, OutputNotProduced, TypeMismatch
from ingot_ref.io.jsonio import Json


def _file(type_: str, value: Json, name: str, content: str) -> Runs:
    return run(agent(out(value, type_))).writes({name: content.encode()})


def _cannot_be(type_: str, value: Json) -> Runs:
    return run(agent(out(value, type_))).fails(TypeMismatch, "n0", never="emitted")


@case("artifacts.files")
def markdown_file() -> Runs:
    """A `markdown` is a `.md` of its own bytes, with no newline added."""
    return _file("markdown", '# "A"\n\nB', "out.md", '# "A"\n\nB')


@case("artifacts.files")
def text_file() -> Runs:
    """A `text` is a `.txt` of its own bytes, with its line endings and padding as they are."""
    return _file("text", " a\r\nb\r \n\n", "out.txt", " a\r\nb\r \n\n")


@case("artifacts.files")
def text_is_utf_8() -> Runs:
    """Prose is written as UTF-8, with nothing normalised, dropped or cut off at a NUL."""
    content = "\ufeff\xe9 e\u0301 \0 \U0001f30a"
    return _file("text", content, "out.txt", content)


@case("artifacts.files", "artifacts.all-emitted")
def empty_text() -> Runs:
    """The empty string is an output, and an empty file."""
    return _file("text", "", "out.txt", "")


@case("json.pretty", "artifacts.files")
def json_string() -> Runs:
    """A `json` that is a string is quoted, and ends in a newline."""
    return _file("json", "a\nb", "out.json", '"a\\nb"\n')


@case("artifacts.files", "artifacts.all-emitted")
def json_null() -> Runs:
    """Null is an output, and a file."""
    return _file("json", None, "out.json", "null\n")


@case("artifacts.files", "types.file")
def file_handle() -> Runs:
    """A `file` is a `.json` of its handle, and nothing is read from its path."""
    return _file("file", {"path": "absent.png"}, "out.json", '{\n  "path": "absent.png"\n}\n')


@case("artifacts.files")
def string_is_not_prose() -> Runs:
    """An `artifact<string>` is a `.json`, or is refused."""
    return run(agent(out("a", "string")), accepts=("ill-formed",)).writes({"out.json": b'"a"\n'})


@case("artifacts.files")
def bare_content_type() -> Runs:
    """An output declared as `markdown` is an `artifact<markdown>`, or is refused."""
    script = run(agent(out("# A"), outputs={"out": "markdown"}), accepts=("ill-formed",))
    return script.writes({"out.md": b"# A"})


@case("artifacts.emit")
def several_outputs() -> Runs:
    """Each output has its own type and file, and is reported in the order of the flow."""
    flow = emit("summary", "# A", "markdown"), emit("Data_2", 1), emit("log", "b", "text")
    events = "emitted summary, emitted Data_2, emitted log"
    return run(agent(*flow)).writes({"summary": "# A", "Data_2": 1, "log": "b"}, events=events)


@case("artifacts.emit")
def emit_does_not_end_the_run() -> Runs:
    """The nodes after the last emit still run."""
    return run(agent(DONE, ask("More?")), answers=["No."]).finishes("done", steps=1)


@case("artifacts.emit")
def output_is_not_a_binding() -> Runs:
    """Emitting an output leaves a binding of its name alone."""
    flow = ask("Well?", into="note"), emit("note", "emitted"), out(ref("note"))
    return run(agent(*flow), answers=["bound"]).writes({"note": "emitted", "out": "bound"})


@case("json.any-key", "artifacts.emit")
def output_named_proto() -> Runs:
    """An output named `__proto__` is written like any other."""
    return run(agent(emit("__proto__", "a", "text"))).writes({"__proto__": "a"})


@case("artifacts.last-wins")
def second_emit_replaces() -> Runs:
    """Both emits are reported, and the file holds only the second, shorter value."""
    script = run(agent(out("a long first draft", "text"), out("final", "text")))
    return script.finishes("final", events="emitted n0, emitted n1")


@case("artifacts.validated")
def markdown_is_not_a_number() -> Runs:
    """A number is not emitted as `markdown`."""
    return _cannot_be("markdown", 7)


@case("artifacts.validated")
def text_is_not_a_list() -> Runs:
    """A list of strings is not joined into a `text`."""
    return _cannot_be("text", items("a", "b"))


@case("artifacts.validated")
def text_is_not_null() -> Runs:
    """Null is not emitted as an empty `text`."""
    return _cannot_be("text", None)


@case("artifacts.validated", "types.list")
def list_is_checked_inside() -> Runs:
    """The items of an emitted list are checked."""
    return _cannot_be("int[]", items(1, "2"))


@case("artifacts.validated", "types.file")
def file_is_not_a_path() -> Runs:
    """A bare path is not emitted as a `file`."""
    return _cannot_be("file", "out/a.txt")


@case("startup.node-fields")
def undeclared_output() -> Runs:
    """An output that the document does not declare is not emitted."""
    document = agent(emit("extra", "a", "text"), DONE, outputs={"out": "artifact<text>"})
    return run(document).fails(MalformedIr, "n0")


@case("artifacts.all-emitted")
def output_never_emitted() -> Runs:
    """A run whose path skips the emit ends in `runFailed`, and not in `runFinished`."""
    script = run(agent(branch(False, [DONE], [checkpoint("skipped")])))
    return script.fails(OutputNotProduced, "n2", events="runFailed", never="runFinished")


@case("artifacts.all-emitted")
def one_of_two_outputs_emitted() -> Runs:
    """Emitting one output does not make up for the other."""
    outputs = {"out": "artifact<text>", "second": "artifact<text>"}
    return run(agent(DONE, outputs=outputs)).fails(OutputNotProduced, "n0")


@case("json.any-key", "artifacts.all-emitted")
def output_named_constructor_never_emitted() -> Runs:
    """An output named `constructor` is missing until it is emitted."""
    script = run(agent(branch(False, [emit("constructor", "a", "text")], [checkpoint("skipped")])))
    return script.fails(OutputNotProduced, "n2")
