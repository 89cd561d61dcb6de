"""Agrawal's ten functions, one applicant at a time."""


def in_group_a(x, function):
    salary, loan, level = x["salary"], x["loan"], int(x["education"].removeprefix("level"))
    total, band = salary + x["commission"], (x["age"] >= 40) + (x["age"] >= 60)
    pay = [(50, 100), (75, 125), (25, 75)][band]
    educated = level in [(0, 1), (1, 2, 3), (2, 3, 4)][band]
    equity = 0.1 * x["house_value"] * (x["house_years"] - 20) if x["house_years"] >= 20 else 0

    def between(amount, thousands):
        return 1000 * thousands[0] <= amount <= 1000 * thousands[1]

    return [
        band != 1,
        between(salary, pay),
        educated,
        between(salary, [(25, 75), (50, 100), (50, 100)][band] if educated else pay),
        between(loan, [(100, 300), (200, 400), (300, 500)][band])
        if between(salary, pay)
        else between(loan, [(200, 400), (300, 500), (100, 300)][band]),
        between(total, pay),
        total * 2 / 3 - 0.2 * loan - 20_000 > 0,
        total * 2 / 3 - 5000 * level - 20_000 > 0,
        total * 2 / 3 - 5000 * level - 0.2 * loan - 10_000 > 0,
        total * 2 / 3 - 5000 * level + 0.2 * equity - 10_000 > 0,
    ][function]
