"""Tune three families of text classifier in one search, and check the winner on a test set."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skeval import BootstrapSearchCV, compare, evaluate

# These simulated support tickets stand in for your own texts.
TOPICS = {
    "billing": "invoice charged refund card receipt",
    "delivery": "parcel late courier tracking address",
    "fault": "broken crash error screen battery",
}
rng = np.random.default_rng(0)
any_word = " ".join([*TOPICS.values(), "please help my order today again thanks"]).split()
labels = rng.choice(list(TOPICS), size=2400, p=[0.5, 0.3, 0.2])
texts = [" ".join(rng.choice(any_word + 2 * TOPICS[label].split(), size=6)) for label in labels]
X_train, X_test, y_train, y_test = train_test_split(texts, labels, test_size=0.5, random_state=0)

families = {
    "logistic": make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000)),
    "svm": make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)),
    "bayes": make_pipeline(TfidfVectorizer(), MultinomialNB()),
}
# race=True would be faster, but it stops most candidates before we know whether they are tied.
search = BootstrapSearchCV(families, scoring="f1_macro", n_iter=18, random_state=0)
search.fit(X_train, y_train)
print(search.summary(), end="\n\n")

# The fitted search predicts with its winner, so it can be evaluated like any other model.
print(evaluate(search, X_test, y_test, name="winner", random_state=0), end="\n\n")

untuned = families["bayes"].fit(X_train, y_train)
print(compare(search, untuned, X_test, y_test, names=("winner", "untuned"), random_state=0))
