"""Features of a peptide. idea.md says why these; change the two together."""


def featurize(texts):
    features = {}
    features["length"] = [len(text) for text in texts]
    return features
