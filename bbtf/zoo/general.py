"""The default, its parts, and the baselines."""

from bbtf import features as f
from bbtf import models as m
from bbtf.auto import Auto
from bbtf.zoo.entry import Entry, chain

RECIPES: dict[str, Entry] = {
    "auto": Entry(
        "Blends the models that do best on held-out folds, and says how good the result is.",
        chain(into=Auto(), folds=6),
    ),
    "majority": Entry("Always answers with the most common class.", chain(into=m.Majority())),
    "logistic": Entry("Logistic regression.", chain(f.Standardize(scale="auto"), into=m.Logistic())),
    "pretrained-logistic": Entry(
        "Logistic regression on a pretrained encoder's vectors for text columns or images.",
        chain(f.Pretrained(), f.Standardize(scale="auto"), into=m.Logistic()),
    ),
    "linear-svm": Entry("A linear L2-SVM.", chain(f.Standardize(scale="auto"), into=m.LinearSvm())),
    "ngram-svm": Entry("A linear L2-SVM on the TF-IDF of words and runs of characters.", chain(into=m.NgramSvm())),
    "forest": Entry(
        "A random forest: a strong start on tables.", chain(into=m.Forest()), "Breiman 2001, Random Forests"
    ),
    "boosting": Entry(
        "Gradient-boosted trees.", chain(into=m.Boosting()), "Friedman 2002, Stochastic Gradient Boosting"
    ),
    "mlp": Entry("A network trained on the labeled rows, after PCA.", chain(f.Pca(), into=m.Mlp())),
    "zca-mlp": Entry(
        "ZCA whitening under a network of one hidden layer; for three, set hidden=512,512,512.",
        chain(f.Zca(), into=m.Mlp(hidden=(512,), steps=1000, max_norm=2.0)),
        "The organizers' baseline for the ICML 2013 Black Box Challenge",
    ),
    "kernel-ridge": Entry(
        "Kernel ridge regression on the best view of the pool's principal axes.",
        chain(f.BestView(), into=m.KernelRidge()),
    ),
    "consistency": Entry(
        "A network that must answer alike around each pool row.",
        chain(f.BestView(), f.LearnedMetric(), into=m.Consistency()),
        "Miyato, Maeda, Koyama and Ishii 2018, Virtual Adversarial Training",
    ),
    "taught": Entry(
        "A consistency network that starts from the pool's clusters, and moves rows along the warps it finds there.",
        chain(f.BestView(), into=m.Taught()),
    ),
}
