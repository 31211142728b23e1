import pytest
from ref.agents import write

from ingot_ref import McpConfig, McpServer, load_mcp_config
from ingot_ref.errors import FormatError

LOCAL = '[[mcp.server]]\nname = "s"\ncommand = "serve"\n'
REMOTE = '[[mcp.server]]\nname = "s"\nurl = "https://tools.test/mcp"\n'


def test_a_manifest_reads_the_same_however_it_was_saved():
    text = f'[mcp]\ntimeout-seconds = 5\n{LOCAL}image = "i"\n[mcp.server.tools]\n"a.b" = "c"'
    server = McpServer(name="s", command="serve", image="i", tools={"a.b": "c"})
    for saved in text, "\ufeff" + text.replace("\n", "\r\n"):
        assert load_mcp_config(write("ingot.toml", saved)) == McpConfig(5, (server,))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[mcp]\ntimeout-seconds = 0", "timeout-seconds"),
        ("[mcp]\nservers = []", "unknown field `servers`"),
        (LOCAL + 'env = { A = "b" }', "unknown field `env`"),
        (LOCAL + LOCAL, "more than one MCP server is called `s`"),
        ('[[mcp.server]]\nname = "s"', "`s` needs either a `command` or a `url`"),
        (REMOTE + 'command = "serve"', "and not both"),
        (LOCAL.replace('serve"', ' "'), "empty `command`"),
        (LOCAL + 'auth-env = "A"', "not `auth-env`"),
        (LOCAL + 'pass-env = ["A=secret"]', "only the names"),
        (REMOTE + "args = []", "`args`"),
        (REMOTE + 'cwd = "."\npass-env = ["A"]\nimage = "i"', "`cwd`, `image`, `pass-env`"),
        (REMOTE.replace("https", "ftp"), "needs a `url` such as"),
        (REMOTE.replace(".test", ".test:port"), "needs a `url` such as"),
        (REMOTE.replace("//", "//me:secret@"), "has a user in its `url`"),
    ],
)
def test_a_bad_manifest_is_refused_by_file_and_cause(text, said):
    with pytest.raises(FormatError, match=f"^ingot.toml: .*{said}") as refusal:
        load_mcp_config(write("ingot.toml", text))
    assert "secret" not in str(refusal.value)
