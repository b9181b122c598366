"""A random forest on scikit-learn's digits, validated on one of five folds."""

import argparse
import pickle
import timeit

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trees", type=int, default=20)
parser.add_argument("--depth", type=int, default=5)
parser.add_argument("--fold", type=int, default=0)
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
train, valid = list(folds.split(images, labels))[args.fold]
forest = RandomForestClassifier(args.trees, max_depth=args.depth, random_state=0)
forest.fit(images[train], labels[train])
with open("forest.pkl", "wb") as file:
    pickle.dump(forest, file)
seconds = min(timeit.repeat(lambda: forest.predict(images), number=1, repeat=5))
print(f"val_acc {forest.score(images[valid], labels[valid]):.4f} latency_ms {1000 * seconds:.1f}")
