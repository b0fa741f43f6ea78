"""Is a linear SVM better than naive Bayes at routing support tickets?"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skeval import compare, evaluate

TOPICS = {
    "billing": "invoice charged refund card receipt",
    "delivery": "parcel late courier tracking address",
    "fault": "broken crash error screen battery",
}
rng = np.random.default_rng(0)
any_word = " ".join([*TOPICS.values(), "please help my order today again thanks"]).split()
labels = rng.choice(list(TOPICS), size=2000, p=[0.6, 0.3, 0.1])
texts = [" ".join(rng.choice(any_word + 3 * TOPICS[label].split(), size=6)) for label in labels]
X_train, X_test, y_train, y_test = train_test_split(texts, labels, test_size=0.5, random_state=0)
svm = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(X_train, y_train)
bayes = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(X_train, y_train)

print(compare(svm, bayes, X_test, y_test, scoring="f1_macro", random_state=0), end="\n\n")
print(evaluate(svm, X_test, y_test, random_state=0))
