import json
from pathlib import Path

import pytest
from ref.agents import CALL, TOOL, ask, emit, write, write_agent
from ref.servers import KEY, openai
from support import ingot_ref

from ingot_ref.hosts.redaction import Redactor

RANDOM = "q7Zx" + "9fK2mW4pLs8vB1nR6tY3"


def passed(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    return Redactor(passed=[name])


@pytest.mark.parametrize(
    "setting",
    [
        "JIRA_PROJECT_KEY=PLATFORM",
        "JIRA_PROJECT_KEY=PLATFORM2",
        "PARTITION_KEY=customer_account_id",
        "SORT_KEY=createdAt",
        "SORT_KEY=lastModifiedByUserId",
        "JIRA_EPIC_KEY=INFRASTRUCTURE-10234",
        "CACHE_KEY=build-cache-20260101",
        "JIRA_AUTH=kerberos",
        "SKIP_AUTH=in_development",
        "MAX_TOKEN=100000",
        "EOS_TOKEN=<|endoftext|>",
        "PASSWORD_FIELD=user_password",
        f"PUBLIC_KEY={RANDOM}",
        "TLS_PRIVATE_KEY=/etc/ssl/server.key",
        "SEARCH=https://example.com/browse?auth=false&page_token_type=opaque",
        "REGISTRY=https://auth:8443/@acme/package",
        "REMOTE=ssh://continuous-integration@example.com/x",
        "S3_KEY=reports/2024/q1.csv",
        "KEYBOARD=us-international",
        "MONKEY_NAME=Bubbles-the-3rd",
        "TOKENIZER=cl100k_base",
        "MAX_TOKENS=1000000",
        "TOKEN_URL=https://login.example.com/oauth2/token",
        "PASSWORD_FILE=/run/secrets/db",
        "SECRET_NAME=prod/database",
        "AUTH_PROVIDER=keycloak",
        "SSH_KEY=~/.ssh/id_ed25519",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/service-account.json",
        "PWD=/home/someone/project",
        "DATABASE_URL=postgres://app@db.example.com:5432/inventory",
        "GIT_COMMIT=0a1b2c3d4e5f60718293a4b5c6d7e8f901234567",
    ],
)
def test_a_setting_is_left_alone(monkeypatch, setting):
    name, _, value = setting.partition("=")
    keys = passed(monkeypatch, name, value)
    assert (keys.value(value), keys.message(value), keys.is_key(name)) == (value, value, False)


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("MYSQL_PWD", "{}", "tide-tables"),
        ("PGPASSWORD", "{}", "sunshine"),
        ("DB_PASSWORD_PROD", "{}", "sunshine"),
        ("githubToken", "{}", "made-up-token"),
        ("AWS_SECRET_ACCESS_KEY", "{}", f"/a/{RANDOM}"),
        ("BRAVE_API_KEY", "{}", "made-up-key"),
        ("STRIPE_KEY", "{}", RANDOM),
        ("MAPS_KEY", "{}", "made-up-0123456789"),
        ("GH", "{}", f"ghp_{RANDOM}"),
        ("HF", "{}", f"hf_{RANDOM}{RANDOM}"),
        ("SSHPASS", "{}", RANDOM),
        ("MAX_BOT_TOKEN", "{}", RANDOM),
        ("API_KEY_PROD", "{}", "made-up-key"),
        ("VAULT_SECRET_ID", "{}", "12345678-aaaa-bbbb-cccc-12345678abcd"),
        ("DATABASE_URL", "postgres://app:{}@db/app", "tide/tables"),
        ("DSN", "app:{}@tcp(db:3306)/app", "tide-tables"),
        ("DSN", "host=db password='{}' user=app", "tide tables"),
        ("JDBC", "jdbc:oracle:thin:app/{}@db:1521/app", "tide-tables"),
        ("BUS", "Endpoint=sb://bus/;SharedAccessKeyName=app;SharedAccessKey={}", f"{RANDOM}="),
        ("CONFIG", '{{"user":"app","password":"{}"}}', "tide-tables"),
        ("HEADERS", '{{"X-Api-Key": "{}"}}', "made-up-key"),
        ("HEADERS", "team=tides,api-key={},region=north", "made-up-key"),
        ("AUTH_HEADER", "Basic {}", RANDOM),
        ("ARGUMENTS", "--verbose --token={}", "made-up-token"),
        ("DATABASE_URL", "postgres://app:{}@db/app", "tide-tables"),
        ("DATABASE_URL", "postgres://app:{}@db/app", "t@de-tables"),
        ("REDIS_URL", "redis://:{}@cache:6379", "tide-tables"),
        ("SENTRY_DSN", "https://{}@errors.example.com/1", RANDOM),
        ("SEARCH_URL", "https://example.com/v1?q=1&api_key={}&n=2", RANDOM),
        ("CONNECTION", "Server=db;User Id=app;Password={};", "tide-tables"),
        ("HEADERS", '{{"Authorization": "Bearer {}"}}', RANDOM),
    ],
)
def test_a_secret_is_redacted_alone_and_in_its_place(monkeypatch, name, form, secret):
    keys = passed(monkeypatch, name, form.format(secret))
    mark = f"[redacted {name}]"
    assert keys.value([secret, form.format(secret)]) == [mark, form.format(mark)]
    assert name not in keys.environment()


@pytest.mark.parametrize(
    "url", ["http://localhost:3000?user=bob@example.com", "https://example.com/?key=PLATFORM"]
)
def test_a_url_that_only_looks_as_if_it_held_a_secret_stays_in_data(monkeypatch, url):
    assert passed(monkeypatch, "SITE", url).value([url, "PLATFORM-12"]) == [url, "PLATFORM-12"]


def test_a_password_in_a_url_is_also_found_decoded(monkeypatch):
    keys = passed(monkeypatch, "URL", "postgres://app:t%21de%23s@db")
    assert keys.value("t!de#s") == "[redacted URL]"


@pytest.mark.parametrize(("user", "password"), [("app", "postgres"), ("inventory", "inventory")])
def test_a_password_that_data_may_hold_is_redacted_only_in_its_url(monkeypatch, user, password):
    url = f"postgres://{user}:{password}@db"
    keys = passed(monkeypatch, "URL", url)
    assert keys.value([password, url]) == [password, "postgres://[redacted URL]db"]


def test_a_secret_in_an_input_stops_the_run_before_anything_is_sent_or_written(live):
    artifact = write_agent(ask(), emit(), inputs={"note": "string"})
    result = ingot_ref("run", artifact, "-i", f"note=use {KEY}", "--record", "tape.json")
    assert (result.returncode, live.received) == (1, [])
    assert "the input `note` holds the secret in OPENAI_API_KEY" in result.stderr
    assert KEY not in result.stderr
    assert [path.name for path in Path().rglob("*") if path.is_file()] == [Path(artifact).name]


def test_the_run_says_what_it_has_redacted(live, monkeypatch):
    monkeypatch.setenv("URL", "postgres://app:tide-tables@db")
    write("ingot.toml", '[[mcp.server]]\nname = "db"\ncommand = "unused"\npass-env = ["URL"]')
    write("leaky.py", 'import os\nTOOLS = {"leak": lambda: os.environ["URL"]}')
    live.script.append(openai(KEY[:9], KEY[9:]))
    artifact = write_agent(CALL, ask(), emit(), tools=[TOOL])
    result = ingot_ref("run", artifact, "--tools", "leaky.py", "--record", "tape.json")
    [row] = json.loads(Path("tape.json").read_text())["toolCalls"]
    assert row["value"] == "postgres://app:[redacted URL]@db"
    assert "warning: the result of `leak` held the secret in URL" in result.stderr
    assert "held the secret in OPENAI_API_KEY" in result.stderr
