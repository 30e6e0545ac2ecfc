"""The loops that consume baskets and granules."""
