import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acon.logs.read import read_logs
from acon.trajectory.messages import tool_call
from acon.trajectory.records import Trajectory
from acon.trajectory.redact import redact, redact_trajectory
from acon.trajectory.values import exact_values

# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "Zq3xW9vB2nM7kL4pR8tY6uH1jD5gF0sAc7Ve"
PREFIXES = [
    "sk-",
    "sk-proj-",
    "sk-ant-api03-",
    "ghp_",
    "github_pat_",
    "glpat-",
    "hf_",
    "AIza",
    "xoxb-12-",
    "sk_live_",
]
SECRETS = [
    *(("use {} now", prefix + RANDOM) for prefix in PREFIXES),
    ("id\n{}", "AKIA" + RANDOM[:16].upper()),
    ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("aws_secret_access_key = {}", RANDOM + "/+ab"),
    ('curl -H "Authorization: Bearer {}"', RANDOM),
    ("Authorization: Basic {}", RANDOM + "=="),
    ("curl -s -u admin:{} localhost", "hunter"),
    ("postgres://app:{}@db/main", "p4ss!word"),
    ("export DB_PASSWORD={} && run", "swordfish"),
    ("API_TOKEN={}", "abc123def456"),
    *(
        (f"A=1\n{name}={{}}\nB=2", RANDOM)
        for name in """NEXTAUTH_SECRET PAGERDUTY_API_KEY PAYMENT_API_KEY CURSOR_TOKEN BOOKING_DB_PASSWORD
        SECRET_KEY_BASE AZURE_OPENAI_KEY MAPS_KEY GITHUB_TOKEN_CI API_KEYS AZURE_PAT""".split()  # noqa: SIM905
    ),
    ("secret_key_base: {}", RANDOM),
    ("A=1\nRSYNC_PASS={}", "swordfish"),
    ("Use DB_PASSWORD={}, then log in", "SWORDFISH"),
    ('password = "{}"', "John's old dog"),
    ("JWT_SECRET={}", "lettersonly"),
    ("DB_PASSWORD_2={}", "swordfish"),
    ("  POSTGRES_PASSWORD: {}", "swordfish"),
    ("AWS_SECRET_ACCESS_KEY={}", f"/{RANDOM[:9]}/{RANDOM[9:]}"),
    ("DB_PASSWORD={}", "/x7kq2m9p4"),
    ("DB_PASSWORD={}", "$uperSecret"),
    ("DB_PASSWORD={}", "*x7!kq2m"),
    ("A=1\nDB_PASSWORD={}\n", "x7kq&m9;p4"),
    ("ADMIN_PASSWORD='{}'", f"$2b$10${RANDOM}"),
    ('SMTP_PASSWORD="{}"', "abcd efgh ijkl mnop"),
    ('{{"passphrase": "{}"}}', "correct horse battery staple"),
    ("login --password '{}'", "my dog has fleas"),
    ('{{"password": "{}"}}', "tr0ub4dor&3"),
    ("x-api-key: {}", RANDOM),
    ("https://host/v1?api_key={}&page=2", RANDOM),
    ("login --password {} --verbose", "hunter2x"),
    ("My password is {}.", "hunter2x"),
    (
        "key:\n{}\ndone",
        "-----BEGIN RSA PRIVATE" + f" KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----",
    ),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_a_credential_gets_the_same_placeholder_however_it_is_escaped(text, secret):
    redacted = redact(text.format(secret))
    [placeholder] = [
        value
        for _, value in exact_values(redacted.replace("://", " ").replace("@", " "))
        if "REDACTED" in value
    ]
    assert redacted == text.format(placeholder) == redact(redacted)
    assert json.loads(redact(json.dumps(text.format(secret)))) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "order #W2378156 for mia_li_3668, paid with credit_card_4421486",
        "commit 259436a034b10d806d2f3929b886d8e6898c7a4f of 258c7280-ae70-4798-800f-63464d01a85d",
        "call_oIHazX6yQrB8hUwl4cRilFKj toolu_01AaHKJphyeTw3GFp4Xgiekv",
        f'{{"next_page_token": "{RANDOM}", "max_tokens": 100000, "password": 12345678}}',
        "def login(password: str, token=None): token = get_token2(); self.api_key = settings.API_KEY2",
        "password=password, OPENAI_API_KEY=$OPENAI_API_KEY, SECRET_KEY=<your key>",
        "PASSWORD_FILE=/run/secrets/db_1 PASSWORD_MIN_LENGTH=12 TOKEN_URL=https://a.b/oauth2 SORT_KEY=name",
        "PRIVATE_KEY=~/.ssh/id_ed25519 SECRET_NAME=prod-db-2 DB_PASSWORD=${DB_PASSWORD} API_KEY=$KEY_2",
        f'{{"nextToken": "{RANDOM}", "idempotency_key": "{RANDOM}", "token_id": "{RANDOM}"}}',
        'print("password: " + name + "!"); {"password": "This field is required."}',
        "configure(SECRET_KEY=secret_key, API_KEY=settings.API_KEY); $password = $newPassword;",
        'ENV_API_KEY = "ANTHROPIC_API_KEY"; HEADER_API_KEY = "x-goog-api-key"',
        "task-scheduler-for-nightly-builds-2024 and sk-toggleable-label-arrow",
        "https://example.com:8080/users/@mia, the password is wrong, a bearer instrument",
    ],
)
def test_ordinary_ids_and_code_are_left_alone(text):
    assert redact(text) == text


def test_a_password_is_replaced_throughout_its_run(tmp_path):
    messages = [
        {"role": "user", "content": f"DB_PASSWORD=hunter2xyz, and sk-{RANDOM}, not sk-{RANDOM[::-1]}"},
        {"role": "assistant", "tool_calls": [tool_call("c", "bash", {"command": "mysql -phunter2xyz"})]},
    ]
    row = {"format": 1, "id": "i", "task": "t", "messages": messages, "fields": {"key": f"sk-{RANDOM}"}}
    row["compactions"] = [{"at": 1, "kept_from": 1, "summary": "Log in with hunter2xyz"}]
    (tmp_path / "log").write_text(json.dumps(row))
    [run] = read_logs([tmp_path])
    text = run.model_dump_json()
    assert "hunter2xyz" not in text
    assert RANDOM not in text
    assert text.count(redact("DB_PASSWORD=hunter2xyz").partition("=")[2]) == 3
    assert len({value for _, value in exact_values(run.messages[0]["content"])}) == 3


def test_a_field_of_parsed_json_is_judged_by_its_name():
    block = {"type": "tool_use", "input": {"password": "my dog has fleas", "page_token": RANDOM}}
    run = redact_trajectory(
        Trajectory(id="i", task="t", messages=[{"role": "assistant", "content": [block]}])
    )
    placeholder = redact('password: "my dog has fleas"').split('"')[1]
    assert placeholder.startswith("REDACTED")
    assert run.messages[0]["content"][0]["input"] == {"password": placeholder, "page_token": RANDOM}


PIECES = [text.format(secret) for text, secret in SECRETS] + [
    "password",
    "token",
    "=",
    ": ",
    '"',
    "\\",
    "\n",
    "é\ud800",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map(" ".join))
def test_redacting_twice_changes_nothing_and_json_stays_json(text):
    assert redact(redact(text)) == redact(text)
    assert RANDOM not in redact(text)
    assert isinstance(json.loads(redact(json.dumps({"text": text})))["text"], str)
