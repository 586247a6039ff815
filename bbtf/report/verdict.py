"""A report in plain sentences."""

from typing import Any

NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "mcc": "MCC",
    "auc": "AUC",
    "map": "mean average precision",
}


def score(value: float, metric: str, sign: str = "") -> str:
    return f"{value:{sign}.3f}" if metric in ("mcc", "auc") else f"{100 * value:{sign}.1f}{'' if sign else '%'}"


def interval(found: dict[str, float], metric: str, sign: str = "") -> str:
    value, low, high = (score(found[key], metric, sign) for key in ("value", "low", "high"))
    unit = " points" if sign and metric not in ("mcc", "auc") else ""
    return f"{value}{unit} (95% interval {low} to {high})"


def verdict(report: dict[str, Any]) -> list[str]:
    warnings = dict.fromkeys(notes["warning"] for notes in report["steps"].values() if "warning" in notes)
    if report.get("no_encoder"):
        warnings["the pretrained encoder isn't cached and couldn't be downloaded, so this model does without it"] = None
    return [
        *judgment(report),
        *(folds(report) if report["estimate"] else ()),
        *(f"{warning.capitalize()}." for warning in warnings),
    ]


def judgment(report: dict[str, Any]) -> list[str]:
    metric, estimate, gain = report["metric"], report["estimate"], report["unlabeled_gain"]
    if not estimate:
        return ["No score was estimated. Train with --estimate for one, or run `bbtf evaluate` on new labeled rows."]
    lines = [f"Expected {NAMES[metric]}: {interval(estimate, metric)}, from {report['scored_rows']:,} held-out rows."]
    copied = report.get("student_agreement") is not None
    if abs(report["averaging_gain"]) >= 0.0005:
        added = score(report["averaging_gain"], metric, "+") + ("" if metric in ("mcc", "auc") else " points")
        lines[0] += f" That includes {added} for averaging the folds' models{' and copying them' * copied}."
    if copied:
        lines.append(
            "For speed, the model is one network that copies the folds' blend, which the report describes. "
            f"The two agree on {report['student_agreement']:.1%} of unlabeled rows that neither has seen."
        )
    if report["chance"] is not None and estimate["low"] <= report["chance"]:
        lines.append(f"That is not clearly better than guessing, which scores {score(report['chance'], metric)}.")
    if gain:
        lines.append(f"Best without the unlabeled rows: {interval(report['supervised'], metric)}.")
        if report["fell_back"]:
            lines.append("The unlabeled rows didn't help, so this is the supervised model.")
        elif gain["low"] > 0:
            lines.append(f"The unlabeled rows helped: {interval(gain, metric, '+')}.")
        elif gain["high"] < 0:
            lines.append(f"This model is worse than that one: {interval(gain, metric, '+')}.")
        else:
            lines.append(f"No clear gain from the unlabeled rows: {interval(gain, metric, '+')}.")
    elif not report["unlabeled_rows"]:
        lines.append("There were no unlabeled rows, so this is a supervised model.")
    pool = report["pool"]
    if pool and pool["unlike"]:
        lines.append(
            f"The unlabeled rows look unlike the labeled ones (a forest tells them apart with AUC {pool['auc']:.2f}). "
            "The estimate holds for rows like the labeled ones."
        )
    if pool and pool["starved"]:
        lines.append(
            f"Pseudo-labels collapsed: almost no unlabeled row is given the class {', '.join(pool['starved'])}."
        )
    return lines


def folds(report: dict[str, Any]) -> list[str]:
    """Where the estimate doesn't come from plain shuffled folds."""
    lines = []
    if copies := report.get("copies"):
        lines.append(
            f"{copies['rows']:,} labeled rows are copies, near-copies or repeated measurements, "
            f"in {copies['groups']:,} groups. Each group was kept in one fold, so the estimate is for new rows."
        )
    if order := report.get("order"):
        where = f"by the date {order['column']!r}" if order["column"] else "in the file"
        lines.append(
            f"Rows that are neighbors {where} predict each other, as in time order. "
            "So each fold held out a stretch of them, and learned from the rows before it."
        )
    if report["scored_rows"] < report["held_out_rows"]:
        lines.append(
            "The labeled rows are harder than the unlabeled ones, as after `bbtf suggest`. "
            "The estimate comes from those that are as hard as the unlabeled ones."
        )
    return lines


def reading(curves: list[list[dict[str, Any]]]) -> str:
    """One line on over- or underfitting, from each fold's learning curve."""

    def mean(key: str, place: float) -> float:
        return sum(curve[round(place * (len(curve) - 1))][key] for curve in curves) / len(curves)

    train, held = mean("train_loss", 1), mean("held_loss", 1)
    if held > 1.15 * min(mean("held_loss", k / 10) for k in range(11)):
        return "Overfitting: the validation loss rose again while the training loss fell. More labels would help most."
    if held - train < 0.25 * held and train > 0.3:
        return "Underfitting, or noisy labels: the training loss stays about as high as the validation loss."
    if held < 0.9 * mean("held_loss", 0.6):
        return "The validation loss was still falling near the end, so more steps may help."
    if held - train > 0.2:
        return (
            "The validation loss has leveled off well above the training loss: more labels would help, not more steps."
        )
    return "A good fit: the validation loss has leveled off near the training loss."
