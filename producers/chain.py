"""The made-up retail chain behind the synthetic feed: its shops, its products and the pairs planted in its sales."""

from typing import NamedTuple


class Shop(NamedTuple):
    """One shop of the chain, which is a segment in the feed."""

    name: str
    share: float  # of the chain's baskets
    mean_items: float  # drawn for a basket, before any planted pairs are added


class PlantedPair(NamedTuple):
    """Two products that are put in a basket together, in a share of baskets that changes steadily over the feed."""

    first: str
    second: str
    share_at_start: float
    share_at_end: float


SHOPS = (Shop("leeds", 0.45, 6.0), Shop("york", 0.32, 4.5), Shop("whitby", 0.18, 3.5), Shop("station kiosk", 0.05, 1.6))

PLANTED_PAIRS = (
    PlantedPair("spaghetti", "pasta sauce", 0.060, 0.060),
    PlantedPair("tortilla chips", "salsa", 0.045, 0.045),
    PlantedPair("gin", "tonic water", 0.035, 0.035),
    PlantedPair("strawberries", "double cream", 0.005, 0.090),
    PlantedPair("burgers", "charcoal", 0.000, 0.060),
    PlantedPair("leek soup", "crusty rolls", 0.085, 0.005),
    PlantedPair("hot chocolate", "marshmallows", 0.060, 0.000),
)

# Best-sellers first.
_PRODUCTS = """
    milk, bread, bananas, eggs, cheddar, apples, tomatoes, butter, potatoes, onions, yoghurt, chicken breast, carrots,
    orange juice, crisps, tea bags, ground coffee, cucumber, baked beans, ham, chocolate bar, biscuits, grapes, bacon,
    mushrooms, peppers, cola, still water, toilet roll, minced beef, broccoli, cornflakes, sausages, rice, lettuce,
    red wine, lager, frozen peas, pizza, lemons, sugar, flour, porridge oats, tinned tuna, garlic, avocados, spinach,
    salmon fillets, ice cream, oven chips, olive oil, jam, peanut butter, honey, mayonnaise, ketchup, bagels, hummus,
    white wine, blueberries, washing-up liquid, kitchen roll, bin bags, toothpaste, shampoo, laundry powder, cat food,
    dog food, nappies, baby wipes, crumpets, croissants, mozzarella, feta, prawns, fish fingers, noodles, soy sauce,
    curry paste, naan, chickpeas, lentils, stock cubes, gravy granules, custard, raisins, almonds, popcorn, lemonade,
    cider, spaghetti, pasta sauce, tortilla chips, salsa, gin, tonic water, strawberries, double cream, burgers,
    charcoal, leek soup, crusty rolls, hot chocolate, marshmallows, crème fraîche, mustard, vinegar, black pepper,
    kitchen foil, batteries, light bulbs, plasters, birthday card, cut flowers, newspaper, chewing gum, matches, candles
"""
PRODUCTS = tuple(name.strip() for name in _PRODUCTS.split(","))
