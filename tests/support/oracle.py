"""The definitions, written as plainly as possible. Nothing here uses the product."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations


def granule_sizes(baskets, alpha, beta, lag, epsilon=0):
    """With no beta, the self-calibrating rule."""
    sizes, collection = [], []
    for basket in baskets:
        collection.append(set(basket))
        n = len(collection)
        steps = [len(collection[i] ^ collection[i - 1]) for i in range(1, n)]
        if beta is None:
            steps = [max(step, 1) for step in steps]
        if n <= lag:
            continue
        b = beta or alpha / (sum(steps[: lag - 1]) / (lag - 1))
        now, before = ((1 - math.exp(-alpha * m)) * math.exp(-b * sum(steps[: m - 1])) for m in (n, n - lag))
        if (now - before) / lag <= epsilon:
            sizes.append(n)
            collection = []
    return sizes + ([len(collection)] if collection else [])


def count_all(baskets, max_length=None):
    """Every itemset that occurs, with its count."""
    return Counter(
        itemset
        for items in (sorted(set(basket)) for basket in baskets)
        for length in range(1, (max_length or len(items)) + 1)
        for itemset in combinations(items, length)
    )


def support(measure, granules, itemset, strictness=1):
    """Any of the four measures, exactly. A granule is a list of baskets."""
    total = Fraction(0)
    for baskets in granules:
        n = len(baskets)
        memberships = [Fraction(sum(item in basket for basket in baskets), n) for item in itemset]
        total += (
            n
            * {
                "exact": Fraction(sum(set(itemset) <= set(basket) for basket in baskets), n),
                "gsup": sum(min(mu, strictness) for mu in memberships) / Fraction(strictness * len(itemset)),
                "min": min(memberships),
                "product": math.prod(memberships),
            }[measure]
        )
    return total / sum(map(len, granules))


def apriori(items, value, threshold, longest):
    """Every level up to `longest`, as {itemset: value}. `threshold` takes the level."""
    found, level = {}, {(): None}
    for length in range(1, longest + 1):
        candidates = [c for c in combinations(sorted(items), length) if set(combinations(c, length - 1)) <= set(level)]
        level = {c: v for c in candidates if (v := value(c)) > 0 and v >= threshold(length)}
        found |= level
    return found


def in_result_order(values):
    return sorted(values.items(), key=lambda pair: (-pair[1], len(pair[0]), pair[0]))


def answer(baskets, query):
    """An exact query's itemsets with their counts, in result order."""
    counts = count_all([set(basket) - set(query.ignore) for basket in baskets], query.longest)
    least = max(query.min_count or (query.min_support or 0) * len(baskets), 1)
    frequent = {items: count for items, count in counts.items() if count >= least}
    outdone = {
        part
        for items, count in frequent.items()
        for part in combinations(items, len(items) - 1)
        if query.target == "maximal" or (query.target == "closed" and count == frequent.get(part))
    }
    wanted = [pair for pair in in_result_order(frequent) if len(pair[0]) >= query.shortest and pair[0] not in outdone]
    return [pair for pair in wanted if set(query.containing) <= set(pair[0])][: query.top_k]


def rules(baskets, min_count, min_confidence, keep_redundant):
    """As (antecedent, consequent, count) in result order, and those that are redundant."""
    counts, kept, redundant = count_all(baskets), [], []

    def confidence(antecedent, consequent):
        return Fraction(counts[tuple(sorted(antecedent + consequent))], counts[antecedent])

    def parts(items):
        return sorted(part for size in range(1, len(items)) for part in combinations(items, size))

    for items, count in in_result_order(counts):
        for consequent in parts(items) if count >= min_count else ():
            antecedent = tuple(item for item in items if item not in consequent)
            if (own := confidence(antecedent, consequent)) >= min_confidence:
                is_beaten = not keep_redundant and any(
                    confidence(part, consequent) >= own for part in parts(antecedent)
                )
                (redundant if is_beaten else kept).append((antecedent, consequent, count))
    return kept, redundant
