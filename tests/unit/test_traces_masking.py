"""Credentials in traces are masked, and nothing else is. Every key here is made up when the test runs."""

import base64
import json
import random
import string

import pytest
import redact_secret

from hyperagents_domains.traces import masking
from hyperagents_domains.traces.masking import Masker

RANDOM = random.Random(26)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


def jwt(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(each).encode()).decode() for each in ({"alg": "HS256"}, claims))
    return ".".join([*(part.rstrip("=") for part in parts), noise(43)])


BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
SECRETS = {
    "openai": ("{}", "sk-proj-" + noise(48)),
    "anthropic": ("{}", "sk-ant-api03-" + noise(93) + "AA"),
    "aws id": ("{}", "AKIA" + noise(16, string.ascii_uppercase + "234567")),
    "aws key": ("aws_secret_access_key = {}", noise(40)),
    "google": ("{}", "AIzaSy" + noise(33)),
    "azure": ("AccountName=shop;AccountKey={};", noise(86) + "=="),
    "github": ("{}", "ghp_" + noise(36)),
    "stripe": ("{}", "sk_live_" + noise(24)),
    "jwt": ("{}", jwt({"sub": "ann"})),
    "long jwt": ("{}", jwt({"groups": noise(9000)})),
    "private key": (BEGIN + "\n{}\n" + END, noise(64) + "\n" + noise(64)),
    "cut private key": (BEGIN + "\n{}", noise(64)),
    "url": ("postgres://ann:{}@db.internal/shop", "tiger"),
    "bearer": ("curl -H 'Authorization: Bearer {}'", noise(30)),
    "setting": ("password={}", "hunter22"),
    "sentence": ("My password is {}.", "Tr0ub4dor"),
    "repr": ("It got {{'user': 'ann', 'password': '{}'}}", "tiger"),
}


@pytest.mark.parametrize("kind", SECRETS)
def test_a_credential_is_masked_in_text_and_in_json_held_as_text(kind):
    frame, secret = SECRETS[kind]
    text = f"Hére: {frame.format(secret)} Thanks."
    for value in (text, json.dumps({"result": json.dumps([text])})):
        masker = Masker()
        masked = masker.masked(value)
        assert secret[:12] not in masked
        assert secret[-12:] not in masked
        assert "Thanks." in masked
        assert masker.count == 1
        assert Masker().masked(masked) == masked


@pytest.mark.parametrize("name", ["password", "newPassword", "api_key", "X-Api-Key", "client_secret", "pin"])
@pytest.mark.parametrize("secret", ["cat", 4711, "two words"])
def test_a_value_is_masked_for_the_name_of_its_argument(name, secret):
    masked = Masker().masked({"arguments": json.dumps({"user": "ann", name: secret})})
    assert json.loads(masked["arguments"]) == {"user": "ann", name: "[secret]"}


def test_ordinary_values_are_left_alone():
    value = [
        "Order 112-3456789-1234567, id 3f2b8c1e-9d4a-4b7e-8f21-0a1b2c3d4e5f, key: ORD-2024-88123",
        f"commit {noise(40, '0123456789abcdef')}, sha256: {noise(64, '0123456789abcdef')}",
        "I forgot my password: can you reset it? My password is wrong. Password: required. Basic troubleshooting.",
        "See https://shop.example:8443/a@b and write to ann@shop.example \ud83d",
        '{"spacing":   "kept"}',
        {"id": "call_" + noise(24), "next_page_token": noise(20), "token": "ETH", "max_tokens": 12345678},
        {"reset_password": True, "properties": {"password": {"type": "string"}}, "required": ["password"]},
    ]
    masker = Masker()
    assert masker.masked(value) == value
    assert masker.count == 0


def test_a_secret_has_one_mask_wherever_it_is_said():
    key, other = "ghp_" + noise(36), "ghp_" + noise(36)
    said, call = Masker().masked([f"Try swordfish, or {key}, or {other}", {"password": "swordfish", "token": key}])
    assert said == f"Try {call['password']}, or {call['token']}, or {Masker().masked(other)}"
    assert call["token"] != Masker().masked(other)


def test_the_mask_of_a_password_says_nothing_about_it():
    passwords = ["1234", "hunter22", "Summer2024!", "CorrectHorseBatteryStaple1"]
    assert {Masker().masked({"password": each})["password"] for each in passwords} == {"[secret]"}


def test_the_library_gets_a_long_line_in_windows_and_no_key_is_lost_between_them(monkeypatch):
    lengths, scan = [], redact_secret.scan
    monkeypatch.setattr(redact_secret, "scan", lambda text: lengths.append(len(text)) or scan(text))
    text = " ".join("ghp_" + noise(36) for _ in range(1000))
    masker = Masker()
    assert all(masking.MASK.fullmatch(word) for word in masker.masked(text).split())
    assert masker.count == 1000
    assert max(lengths) <= masking.WINDOW
    assert sum(lengths) < 2 * len(text)


@pytest.mark.parametrize("depth", [700, 5000])
def test_json_that_is_too_deep_to_walk_is_masked_as_text(depth):
    key = "ghp_" + noise(36)
    assert key not in Masker().masked("[" * depth + json.dumps(key) + "]" * depth)
