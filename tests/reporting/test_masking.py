import pytest
from reporting.searches import Scripted

from autoft.core.space import Param
from autoft.reporting.masking import Masker, masker, masker_of_command

HF = "hf_" + "aB3" * 12


def mask(argv):
    return list(map(masker_of_command(argv), argv))


@pytest.mark.parametrize(
    "name",
    [
        *["hub_token", "hub-token", "push_to_hub_token", "token", "use_auth_token", "HF_TOKEN"],
        *["api_key", "apiKey", "APIKEY", "wandb_key", "aws_secret_access_key", "password"],
        *[
            "db.passwd",
            "client_secret",
            "credentials",
            "github_pat",
            "pw",
            "db_pass",
            "accesstoken",
        ],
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


@pytest.mark.parametrize(
    "value",
    [
        *[
            "3f2b8c1e-9d4a-4e6b-a1c7-5e8f0b2d4c6a",
            "wJalrXUtnF/K7MDENG/bPxRfiCYq",
            "Tr0ub4dor&3",
            "bob:letmein123",
        ],
        *[
            "AAHdqTcvCH1vGWJxfSeofSA",
            "hooks.example.org/T0/x9Kq2LmZ7vBn",
            "c2VjcmV0OnZhbHVl==",
        ],
        *["qzkxwvbnmtrplkjh", "84629175038461927354", "correct-horse-battery-staple"],
    ],
)
def test_an_opaque_value_is_hidden_under_any_name(value):
    search = Scripted([Param("x", "choice", 1, values=[1, 2])], args=["--extra", value])
    assert masker(search.record)(f"cannot use {value} here") == "cannot use *** here"


@pytest.mark.parametrize(
    "args",
    [
        ["--model_name_or_path", "meta-llama/Llama-3.2-1B-Instruct", "--lr", "2e-05", "--bf16"],
        ["--base", "Qwen/Qwen2.5-0.5B", "--lora", "q_proj,k_proj,v_proj,gate_proj", "--seed=1234"],
        ["--lr_scheduler_type=cosine_with_restarts", "--per_device_train_batch_size", "16"],
        ["--enc", "EfficientNetB0", "--tower", "openai/clip-vit-large-patch14-336"],
        ["--method", "label_smoothed_cross_entropy", "--env", "BreakoutNoFrameskip-v4"],
        ["--weight_decay=1.938808089111232e-07"],
        ["--net", "resnet50", "--save", "/scratch/runs/2027-01-02/exp_12/best.pt", "train"],
        ["--notes", "a baseline with more warmup", "--model", "microsoft/MiniLM-L12-H384-uncased"],
    ],
)
def test_a_plain_value_is_shown(args):
    search = Scripted([Param("x", "choice", 1, values=[1, 2])], args=args)
    assert list(map(masker(search.record), args)) == args


def test_tuned_addresses_can_be_told_apart():
    urls = ["https://example.org/small.zip", "https://example.org/large.zip"]
    hide = masker(Scripted([Param("data", "choice", urls[0], values=urls)]).record)
    assert list(map(hide, [*urls, "https://example.org/a"])) == [*urls, "https://example.org/***"]
