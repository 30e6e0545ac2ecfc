"""What the name of a column says about its use."""

import re
import unicodedata
from collections.abc import Sequence

# Words that show what a column is for, when they are in its name.
BASKET_WORDS = {"basket", "baskets", "bill", "invoice", "order", "receipt", "ticket", "tid", "transaction"}
ITEM_WORDS = {"article", "barcode", "ean", "item", "items", "product", "products", "sku", "stock", "stockcode", "upc"}
QUANTITY_WORDS = {"qty", "quantity"}
NAME_WORDS = {"description", "name", "title"}
ID_WORDS = {"code", "customer", "date", "id", "index", "unnamed"}
_HEADER_WORDS = BASKET_WORDS | ITEM_WORDS | QUANTITY_WORDS | NAME_WORDS | ID_WORDS

# Each use has patterns for its names, from the surest to the loosest. They are matched by `rank`.
_ID = "(id|no|nr|num|number|nummer|numero|ref|reference|code|cod|codigo|key)"
_RECEIPT = (
    f"({'|'.join(sorted(BASKET_WORDS))}|transactions|txn|trx|trans|cart|check|sale|purchase"
    "|bon|beleg|rechnungs?|bestell(ung)?|pedido|factura|facture|commande|scontrino)"
)
_PRODUCT = "(product|item|article|artikel|produkt|producto|produto|articulo|produit|articolo|prodotto)"
_NAME = "(name|description|desc|title|detail|bezeichnung|nombre|descripcion|libelle|designation)"
_SHOP = "(shop|store|branch|outlet|site|filiale|tienda|sucursal|magasin|loja|negozio|winkel)"
_QUANTITY = "(quantity|qty|units|menge|anzahl|cantidad|unidades|quantidade|quantite|quantita|qte|aantal|itemssold)"

RECEIPT_NAMES = [f"{_ID}?(pos|sales)?{_RECEIPT}{_ID}?", f".*{_RECEIPT}{_ID}"]
ITEM_NAMES = [
    "lineitemname",  # Shopify's SKU is optional, and this name includes the variant
    f"(line)?({_PRODUCT}|variant)?(sku|stockcode|barcode|ean|upc|gtin|plu|asin){_ID}?|{_PRODUCT}{_ID}|{_ID}{_PRODUCT}",
    f"(line|menu|order|basket|cart)?{_PRODUCT}s?({_NAME}s?|{_ID}s|list|purchased|bought)?|skus|description",
    f".*{_PRODUCT}s?({_ID}|{_NAME})?",
]
LIST_NAMES = [*ITEM_NAMES, "(basket|cart|purchase|(order)?line|content|position)s?"]
NOT_LIST_NAMES = [".*(tag|address|note|comment|option|categor|itemset).*"]
PRODUCT_NAME_NAMES = [f"(line)?{_PRODUCT}{_NAME}?|{_NAME}{_PRODUCT}", _NAME]
SHOP_NAMES = [f"{_ID}?(sales)?{_SHOP}({_ID}|name)?", f"{_SHOP}location"]
PLACE_NAMES = [f"(pos)?location({_ID}|name)?", f"(sales|order)?(channel|source)({_ID}|name)?", "region|country"]
TILL_NAMES = [f"(pos|cash)?(till|register|terminal|lane|kasse|kassa|caisse|caja|cassa)({_ID}|name)?"]
CUSTOMER_NAMES = [f"{_ID}?(customer|member|user|client|cliente|kunden?|household|card)({_ID}|name)?"]
QUANTITY_NAMES = [
    f"((line)?({_PRODUCT}|line|order|transaction|sales?|net))?{_QUANTITY}(sold|ordered|purchased)?",
    f"(?!.*(refunded|returned|cancel|stock|hand|inventory|ship|fulfil|per)).*{_QUANTITY}.*",
]
# These say something about a line or its product, and so are neither the receipt nor the product.
DETAIL_NAMES = [
    f".*(line|lineitem|row|position|seq|sequence){_ID}?",
    f".*({_QUANTITY}|price|preis|precio|prix|amount|value|total|cost|tax|vat|discount|weight|count$|sold$).*",
    ".*(category|warehouse|type|group|department|brand|size|status|method|currency|year|month|week|day|hour).*",
]


def rank(name: str, patterns: Sequence[str]) -> int | None:
    """Return the number of the first pattern that fits a name's letters, or None if none does."""
    return next((number for number, pattern in enumerate(patterns) if re.fullmatch(pattern, letters_of(name))), None)


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """Return whether any of the patterns fits a name."""
    return rank(name, patterns) is not None


def letters_of(name: str) -> str:
    """Return a name's letters, in lower case and with no accents. `ORDERDATE` does not show where its words end."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name[:200].lower())))


def words_in(name: str) -> set[str]:
    """Return the words of a column's name in lower case: `InvoiceNo` has "invoice" and "no"."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def has_header_words(row: Sequence[str]) -> bool:
    """Return whether any cell has a word that is usual in a header, as `Order No,Shop` does."""
    return any(words_in(cell) & _HEADER_WORDS for cell in row)


def is_header_row(row: Sequence[str]) -> bool:
    """Return whether a row can only be a header, since several of its cells have nothing but a header's words."""
    plain = [cell for cell in row if cell.replace(" ", "").replace("_", "").isalpha()]
    return len({cell for cell in plain if set() < words_in(cell) <= _HEADER_WORDS}) > max(len(row) // 2, 1)


def is_id_name(name: str) -> bool:
    """Return whether a column's name says that it holds ids and not items, as `Invoice` and `Customer ID` do."""
    return bool(words_in(name) & (BASKET_WORDS | ID_WORDS))
