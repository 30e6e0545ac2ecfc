"""The services that consume baskets and granules, and the commands that inspect and recover them."""
