"""Whether a metric should be high or low, by the words of its name."""

import re

from autoft.core.errors import InputError

_HIGH = """acc accuracy f1 fscore auc auroc auprc bleu sacrebleu rouge rougel rougelsum meteor chrf
precision recall map ap iou miou dice ndcg mrr em pearson pearsonr spearman spearmanr correlation
mcc matthews r2 kappa psnr ssim reward prec exact"""
_LOW = (
    "loss error err wer cer perplexity ppl mse rmse mae mape nll logloss crossentropy fid bpc bpb"
)
SELECTOR = " | "  # in a metric, what follows picks one of the series that have the name
# These words turn the direction round, or may.
_TURNING = "neg negative negated minus inverse drop gap reduction delta diff improvement decrease"
_SKLEARN_NEGATED = re.compile(r"(?<![a-z])neg_(log_loss|brier|(root_)?mean_|median_|max_error)")


def mode_for(metric: str) -> str:
    if "\\" not in metric:  # else it is a regular expression
        metric = metric.partition(SELECTOR)[0]
    if _SKLEARN_NEGATED.search(metric.lower()):
        return "max"
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", metric).lower()
    words = {*re.findall(r"[a-z]+\d*", spaced), *re.findall(r"[a-z]+", spaced)}
    high, low = (not words.isdisjoint(names.split()) for names in (_HIGH, _LOW))
    if not (high or low) and words & {"top1", "top5"}:  # alone, these are accuracies
        return "max"
    if high == low or not words.isdisjoint(_TURNING.split()):
        raise InputError(
            f"cannot tell whether a higher or a lower '{metric}' is better; "
            "add --mode max or --mode min"
        )
    return "max" if high else "min"


def sign_of(metric: str) -> int:
    """1 if higher is better, -1 if lower is, and 0 if the name does not tell."""
    try:
        return 1 if mode_for(metric) == "max" else -1
    except InputError:
        return 0


def has_direction(metric: str) -> bool:
    return sign_of(metric) != 0
