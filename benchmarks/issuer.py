"""The least of an OpenID provider: its discovery document, its key, and one signed token."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


@contextlib.contextmanager
def issuing(claims):
    """Gives the issuer's address, and a token with these claims for the audience `lackpy`."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            document = {"issuer": url, "jwks_uri": f"{url}/keys"}
            if self.path == "/keys":
                document = {"keys": [public | {"kid": "one", "alg": "RS256", "use": "sig"}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        standard = {"iss": url, "aud": "lackpy", "exp": int(time.time()) + 3600}
        yield url, jwt.encode(claims | standard, key, "RS256", headers={"kid": "one"})
        server.shutdown()
