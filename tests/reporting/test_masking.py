import pytest
from reporting.searches import Scripted

from autoft.core.space import Param
from autoft.reporting.masking import Masker, mask, masker

HF = "hf_" + "aB3" * 12


@pytest.mark.parametrize(
    "name",
    [
        *["hub_token", "hub-token", "push_to_hub_token", "token", "use_auth_token", "HF_TOKEN"],
        *["api_key", "apiKey", "APIKEY", "wandb_key", "aws_secret_access_key", "password"],
        *["db.passwd", "client_secret", "credentials", "github_pat", "accesstoken"],
    ],
)
def test_a_credential_is_masked_in_every_flag_style(name):
    assert mask([f"--{name}", "s3cret", "--lr", "1"]) == [f"--{name}", "***", "--lr", "1"]
    assert mask([f"--{name}=s3 cr=t"]) == [f"--{name}=***"]
    assert mask([f"+hub.{name}=s3cret"]) == [f"+hub.{name}=***"]


@pytest.mark.parametrize(
    "argv",
    [
        ["--max_tokens", "512", "--max_new_tokens=100000", "--num_token", "64"],
        ["--tokenizer_name", "bert-base-uncased", "--token_file=/run/token.txt"],
        ["--pad_token", "<|endoftext|>", "--eos_token=</s>", "--placeholder_token", "<cat-toy>"],
        [
            "--key=text",
            "--text_key",
            "sentence",
            "--metric_key=eval_accuracy",
            "--author",
            "somebody",
        ],
        ["--early_stop_pat", "5", "--epochs=5", "--dropout=0.5"],
        ["--use_auth_token", "--output_dir", "out", "--hub_token=None", "--token", "True"],
        ["--data", "https://example.org:8080/a@b", "--model", "sk-" + "learn-" * 8],
    ],
)
def test_an_ordinary_flag_is_left_alone(argv):
    assert mask(argv) == argv


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Invalid user token {HF}.", "Invalid user token ***."),
        ("postgres://me:hunter2@db/x", "postgres://***@db/x"),
        ("Authorization: Bearer abc.def.ghi", "Authorization: Bearer ***"),
        ("{'WANDB_API_KEY': '0123456789abcdef'}", "{'WANDB_API_KEY': '***'}"),
        ('--config={"hub_token": "abcdefgh1"}', '--config={"hub_token": "***"}'),
        ("Namespace(lr=0.1, hub_token='abcdefgh1')", "Namespace(lr=0.1, hub_token='***')"),
        ("--key=abcdefgh", "--key=***"),
        ("--maps_key=A1b2C3d4E5f6G7h8I9j0K", "--maps_key=***"),
    ],
)
def test_a_credential_is_known_by_its_look(text, expected):
    assert Masker([])(text) == expected


def test_a_search_hides_nested_secrets_but_not_its_results():
    pooling = Param("pooling_token", "choice", "attention", values=["attention", "mean_pool"])
    search = Scripted([pooling], args=["--hub", '{"token": "abcdefgh"}'])
    assert masker(search.record)("abcdefgh with attention") == "*** with attention"


def test_a_short_secret_does_not_eat_other_words():
    assert Masker([("password", "rain")])("training with 'rain'") == "training with '***'"


def test_a_credential_from_the_environment_is_masked(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "correct-horse")
    monkeypatch.setenv("PWD", "/home/somebody")
    assert Masker([])("correct-horse in /home/somebody") == "*** in /home/somebody"
