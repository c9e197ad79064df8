"""MF-MPC exactly as the slides print it: slow, plain, and here to check the kernel against."""

import numpy as np


class Printed:
    """Ratings are centred, so μ is 0. `kind_of` maps a rating to its class, or is None for MF."""

    def __init__(self, ratings, kind_of, parameters, penalty):
        self.ratings, self.penalty = ratings, penalty
        self.parameters = {name: np.array(value, float) for name, value in parameters.items()}
        self.rated = {}
        for user, item, rating in ratings if kind_of else ():
            self.rated.setdefault(user, {}).setdefault(kind_of(rating), []).append(item)

    def context_of(self, user, item):
        others = {c: [j for j in own if j != item] for c, own in self.rated.get(user, {}).items()}
        return {kind: items for kind, items in others.items() if items}

    def user_side(self, user, item):
        vectors, context = self.parameters["context"], self.context_of(user, item)
        sums = [vectors[c, items].sum(axis=0) / np.sqrt(len(items)) for c, items in context.items()]
        return self.parameters["users"][user] + sum(sums)

    def predict(self, user, item):
        p = self.parameters
        return (
            self.user_side(user, item) @ p["items"][item]
            + p["user_bias"][user]
            + p["item_bias"][item]
        )

    def touched(self, user, item):
        own = [("users", user), ("items", item), ("user_bias", user), ("item_bias", item)]
        return own + [("context", (c, items)) for c, items in self.context_of(user, item).items()]

    def loss(self, user, item, rating):
        size = sum(np.sum(self.parameters[name][at] ** 2) for name, at in self.touched(user, item))
        return (rating - self.predict(user, item)) ** 2 / 2 + self.penalty / 2 * size

    def gradients(self, user, item, rating):
        """(parameter, index, gradient) for equations 10 to 15."""
        error, vector = rating - self.predict(user, item), self.parameters["items"][item]
        slopes = [vector, self.user_side(user, item), 1, 1]
        slopes += [vector / np.sqrt(len(items)) for items in self.context_of(user, item).values()]
        return [
            (name, at, -error * slope + self.penalty * self.parameters[name][at])
            for (name, at), slope in zip(self.touched(user, item), slopes, strict=True)
        ]

    def epoch(self, rate, rng):
        for index in rng.permutation(len(self.ratings)):
            for name, at, gradient in self.gradients(*self.ratings[index]):
                self.parameters[name][at] -= rate * gradient
