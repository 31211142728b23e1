"""The vendors' own SDKs and the official MCP client read what the scripted servers send."""

import asyncio
import json
import tomllib

import pytest

from ingot_conform.live.manifest import manifest_for
from ingot_conform.live.script import (
    ModelAsk,
    ModelReply,
    Script,
    ToolAsk,
    ToolReply,
    ToolServer,
)
from ingot_conform.live.servers import Servers, address
from ingot_conform.live.servers.dialects import WIRE_FORMATS
from ingot_ref.usage import Usage

pytestmark = pytest.mark.slow

TEXT = '{"value":"Çeşme 🌊"}'
SCHEMA = {"type": "object", "properties": {"value": {"type": "string"}}}
MESSAGES = [{"role": "user", "content": "Where?"}]


def ask_openai(url, streams, forced):
    client = pytest.importorskip("openai").OpenAI(base_url=f"{url}/v1", api_key="made-up")
    request = {"model": "m", "messages": MESSAGES, "max_completion_tokens": 9}
    if forced:
        request["tools"] = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    if streams:
        from openai.lib.streaming.chat import ChatCompletionStreamState

        state = ChatCompletionStreamState()
        options = {"stream": True, "stream_options": {"include_usage": True}}
        for chunk in client.chat.completions.create(**request, **options):
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot
    else:
        reply = client.chat.completions.create(**request)
    message, usage = reply.choices[0].message, reply.usage
    text = message.tool_calls[0].function.arguments if forced else message.content
    is_cut = reply.choices[0].finish_reason == "length"
    return text, reply.model, usage.prompt_tokens, usage.completion_tokens, is_cut


def ask_responses(url, streams, forced):
    client = pytest.importorskip("openai").OpenAI(base_url=f"{url}/v1", api_key="made-up")
    request = {"model": "m", "input": MESSAGES, "max_output_tokens": 9}
    if forced:
        request["tools"] = [{"type": "function", "name": "f", "parameters": SCHEMA}]
    if streams:
        with client.responses.stream(**request) as stream:
            deltas = "".join(event.delta for event in stream if event.type.endswith(".delta"))
            reply = stream.get_final_response()
    else:
        reply = client.responses.create(**request)
    type(reply).model_validate(reply.to_dict(warnings=False))  # The SDK itself validates nothing.
    text = reply.output[0].arguments if forced else reply.output_text
    assert not streams or deltas == text
    usage, is_cut = reply.usage, reply.status == "incomplete"
    return text, reply.model, usage.input_tokens, usage.output_tokens, is_cut


def ask_anthropic(url, streams, forced):
    client = pytest.importorskip("anthropic").Anthropic(base_url=url, api_key="made-up")
    request = {"model": "m", "messages": MESSAGES, "max_tokens": 9}
    if forced:
        request["tools"] = [{"name": "f", "input_schema": SCHEMA}]
    if streams:
        with client.messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(**request)
    text = "".join(json.dumps(block.input) if forced else block.text for block in reply.content)
    is_cut = reply.stop_reason == "max_tokens"
    return text, reply.model, reply.usage.input_tokens, reply.usage.output_tokens, is_cut


def ask_google(url, streams, forced):
    genai = pytest.importorskip("google.genai")
    options = {"base_url": url, "api_version": "v1beta"}
    client = genai.Client(api_key="made-up", vertexai=False, http_options=options)
    config = {"max_output_tokens": 9}
    if forced:
        function = {"name": "f", "parameters_json_schema": SCHEMA}
        config["tools"] = [{"function_declarations": [function]}]
    request = {"model": "m", "contents": "Where?", "config": config}
    if streams:
        replies = list(client.models.generate_content_stream(**request))
    else:
        replies = [client.models.generate_content(**request)]
    last, usage = replies[-1], replies[-1].usage_metadata
    if forced:
        text = json.dumps(replies[0].function_calls[0].args)
    else:
        text = "".join(reply.text or "" for reply in replies)
    is_cut = last.candidates[0].finish_reason == "MAX_TOKENS"
    return text, last.model_version, usage.prompt_token_count, usage.candidates_token_count, is_cut


CLIENTS = {
    "openai": ask_openai,
    "anthropic": ask_anthropic,
    "google": ask_google,
    "openai-responses": ask_responses,
}
each_dialect = pytest.mark.parametrize("dialect", CLIENTS)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


def serving(**reply):
    replies = (ModelReply(text=TEXT, usage=Usage(12, 7), **reply),)
    return Servers(Script(models=(ModelAsk(prompt="Where?", replies=replies),)))


@each_dialect
@pytest.mark.parametrize(
    ("streams", "forced", "reply"),
    [
        (False, False, {"finish": "length"}),
        (False, True, {}),
        (True, False, {"piece": 1, "packet": 3, "framing": "crlf"}),
        (True, True, {}),
        (True, False, {"piece": 4, "in_blocks": True}),
        (False, False, {"piece": 4, "in_blocks": True}),
    ],
)
def test_an_official_sdk_reads_an_answer_and_its_request_is_understood(
    dialect, streams, forced, reply
):
    with serving(**reply) as servers:
        text, *rest = CLIENTS[dialect](address(servers.port), streams, forced)
    assert (json.loads(text), *rest) == (json.loads(TEXT), "stub-1", 12, 7, "finish" in reply)
    (exchange,) = servers.log
    asked = WIRE_FORMATS[dialect].read(exchange.path, exchange.body)
    assert (asked.text, asked.model, asked.cap, asked.streams) == ("Where?", "m", 9, streams)
    assert asked.schema == (SCHEMA if forced else None)


@each_dialect
@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"status": 401, "error": "Bad key"}, "401.*Bad key"),
        ({"error": "Overloaded"}, "Overloaded"),
        ({"breaks": "inside-chunk"}, "(?i)incomplete|connection"),
    ],
)
def test_an_official_sdk_takes_a_fault_for_one(dialect, reply, said):
    with serving(**reply) as servers, pytest.raises(Exception, match=said):
        CLIENTS[dialect](address(servers.port), True, False)


@pytest.mark.parametrize(
    ("transport", "streams"), [("stdio", False), ("http", False), ("http", True)]
)
def test_the_official_mcp_client_lists_and_calls(transport, streams):
    mcp = pytest.importorskip("mcp")
    from mcp.client.streamable_http import streamable_http_client

    result = {"content": [{"type": "text", "text": "7"}], "structuredContent": {"value": 7}}
    call = ToolAsk(
        server="toolbox", name="b", arguments={"n": 1}, replies=(ToolReply(result=result),)
    )
    server = ToolServer(transport=transport, tools=("a", "b"), streams=streams)
    script = Script(servers=(server,), tools=(call,))

    async def converse(table):
        if transport == "stdio":
            program = mcp.StdioServerParameters(command=table["command"], args=table["args"])
            connection = mcp.stdio_client(program)
        else:
            connection = streamable_http_client(table["url"])
        async with connection as pipes, mcp.ClientSession(*pipes[:2]) as session:
            await session.initialize()
            return await session.list_tools(), await session.call_tool("b", {"n": 1})

    with Servers(script) as servers:
        (table,) = tomllib.loads(manifest_for(script, servers.port).decode())["mcp"]["server"]
        page, answer = asyncio.run(converse(table))
    assert [tool.name for tool in page.tools] == ["a", "b"]
    assert (answer.content[0].text, answer.structured_content) == ("7", {"value": 7})
    assert [e.call for e in servers.log if e.method == "tools/call"] == [0]
    assert ("end-of-input" if transport == "stdio" else "DELETE") in [e.method for e in servers.log]
