"""A made-up shop. The changing tools only report success: the scorer never lets them run."""

from typing import Literal, TypedDict


class Order(TypedDict):
    id: int
    customer_id: int
    status: str
    total: float
    coupon: str | None
    gift: bool


class Customer(TypedDict):
    id: int
    name: str
    country: str
    phone: str


class Line(TypedDict):
    sku: str
    quantity: int


class Product(TypedDict):
    sku: str
    name: str
    category: str
    price: float
    stock: int
    tags: list[str]


def _table(record, rows):
    return [dict(zip(record.__annotations__, row, strict=True)) for row in rows]


_ORDERS = _table(Order, [
    (101, 1, "pending", 42.5, None, False), (102, 2, "shipped", 310.0, "SPRING", True),
    (103, 1, "shipped", 18.0, None, False), (104, 3, "cancelled", 99.9, None, False),
    (105, 4, "pending", 250.0, "WELCOME", True), (106, 2, "pending", 7.25, None, False),
    (107, 3, "shipped", 120.0, "SPRING", False),
])  # fmt: skip
_CUSTOMERS = _table(Customer, [
    (1, "Customer One", "Norway", "555-0101"), (2, "Customer Two", "Spain", "555-0102"),
    (3, "Customer Three", "Norway", "555-0103"), (4, "Customer Four", "Chile", "555-0104"),
])  # fmt: skip
_PRODUCTS = _table(Product, [
    ("K-1", "Steel kettle", "kitchen", 35.0, 12, ["sale", "metal"]),
    ("K-2", "Bread knife", "kitchen", 18.0, 0, ["metal"]),
    ("G-1", "Garden hose", "garden", 24.5, 3, ["sale"]),
    ("G-2", "Steel rake", "garden", 29.0, 0, ["metal"]),
    ("O-1", "Desk lamp", "office", 61.0, 40, []),
])  # fmt: skip
_LINES = {
    101: [("K-1", 1), ("G-1", 2)],
    102: [("O-1", 5)],
    105: [("K-2", 3), ("G-2", 4)],
    107: [("O-1", 2)],
}


def list_orders(status: Literal["pending", "shipped", "cancelled"] | None = None) -> list[Order]:
    """List orders"""
    return [order for order in _ORDERS if status in (None, order["status"])]


def get_order(order_id: int) -> Order:
    """Fetch an order by its id"""
    return {order["id"]: order for order in _ORDERS}[order_id]


def order_lines(order_id: int) -> list[Line]:
    """The line items of an order"""
    return _table(Line, _LINES.get(order_id, []))


def get_customer(customer_id: int) -> Customer:
    """Look up a customer"""
    return {customer["id"]: customer for customer in _CUSTOMERS}[customer_id]


def list_products(category: str | None = None) -> list[Product]:
    """List the products in the catalog"""
    return [product for product in _PRODUCTS if category in (None, product["category"])]


def find_products(text: str) -> list[Product]:
    """Find products whose name contains some text"""
    return [product for product in _PRODUCTS if text.lower() in product["name"].lower()]


def get_product(sku: str) -> Product:
    """Fetch a product"""
    return {product["sku"]: product for product in _PRODUCTS}[sku]


def exchange_rate(currency: str) -> float:
    """How much of a currency one euro buys

    Args:
        currency: Three-letter code
    """
    return {"USD": 1.25, "GBP": 0.8, "JPY": 160.0}[currency]


def cancel_order(order_id: int) -> bool:
    """Cancel an order"""
    return True


def add_note(order_id: int, text: str) -> bool:
    """Attach a note to an order"""
    return True


def restock(sku: str, amount: int) -> bool:
    """Add units to a product's stock"""
    return True
