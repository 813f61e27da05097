"""All that the costly stages run. It is one folder so that they can depend on it, and not on the verdict."""
