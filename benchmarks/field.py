"""`auto` beside the usual peers on small tables and embeddings, and alone on text and photos.

    python benchmarks/field.py TASK_FOLDER... [--time-limit SECONDS]

A folder has `labeled.csv` with a column `label`, `pool.csv` and `test.csv`, or the image folders `labeled`, `pool` and
`test`, and the test rows' labels in `test_labels.npy`. The peers need the package catboost.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn import ensemble, linear_model, preprocessing, semi_supervised, svm
from sklearn.pipeline import make_pipeline

from bbtf import Classifier


def peers(x: pd.DataFrame, y: np.ndarray) -> dict:
    """Too few labels a class for trees or for inner folds mean an embedding, whose rows are scaled to length 1."""
    graph = semi_supervised.LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=100)
    if np.bincount(y).max() <= 10:
        models, scaler = {"logistic": linear_model.LogisticRegression(C=100, max_iter=500)}, preprocessing.Normalizer
    else:
        scaler = preprocessing.StandardScaler
        models = {
            "catboost": CatBoostClassifier(1000 if x.shape[1] <= 150 else 300, verbose=0, allow_writing_files=False),
            "forest": ensemble.RandomForestClassifier(500, random_state=0),
            "extra-trees": ensemble.ExtraTreesClassifier(500, random_state=0),
            "logistic": linear_model.LogisticRegressionCV(cv=3, max_iter=300),
            "svm": svm.SVC(C=3, probability=True, random_state=0),
        }
    return {name: make_pipeline(scaler(), model) for name, model in (models | {"spreading": graph}).items()}


def measure(task: Path, limit: float | None) -> list[dict]:
    truth, found = np.load(task / "test_labels.npy").astype(str), []

    def score(name: str, model: object, classes: np.ndarray | None, *rows: object, **pool: object) -> None:
        start = time.perf_counter()
        model.fit(*rows, **pool)
        seconds, p = time.perf_counter() - start, np.nan_to_num(model.predict_proba(test))
        right = truth[:, None] == np.asarray(model.classes_ if classes is None else classes, str)
        error = 100 * np.mean(~right[np.arange(len(p)), p.argmax(1)])
        loss = -np.log(np.maximum(np.sum(p * right, axis=1), 1e-4)).mean()
        found.append({"task": task.name, "model": name, "error": error, "loss": loss, "seconds": seconds})

    if (task / "labeled").is_dir():
        test = task / "test"
        score("bbtf", Classifier(time_limit=limit), None, task / "labeled", unlabeled=task / "pool")
        return found
    x, pool, test = (pd.read_csv(task / f"{part}.csv") for part in ("labeled", "pool", "test"))
    score("bbtf", Classifier(time_limit=limit), None, x.drop(columns="label"), x.label, unlabeled=pool)
    classes, y = np.unique(x.pop("label"), return_inverse=True)
    for name, model in peers(x, y).items() if all(map(pd.api.types.is_numeric_dtype, x.dtypes)) else ():
        rows = pd.concat([x, pool]) if name == "spreading" else x
        score(name, model, classes, rows, np.r_[y, np.full(len(rows) - len(y), -1)])
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--time-limit", type=float)
    args = parser.parse_args()
    results = pd.DataFrame([row for task in args.tasks for row in measure(task, args.time_limit)])
    for figure in ("error", "loss", "seconds"):
        print(figure, results.pivot(index="task", columns="model", values=figure).round(2), sep="\n")
