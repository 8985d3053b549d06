"""`python -m leitai.server.openapi` prints the OpenAPI document, for the web app's types."""

import json

from leitai.server.app import create_api

if __name__ == "__main__":
    print(json.dumps(create_api().openapi(), indent=2))
