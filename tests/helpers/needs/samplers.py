from needs import Needs

NEEDS = {"RandomClassCrop": Needs(host=True)}
