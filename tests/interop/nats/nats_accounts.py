"""An operator with one user, for a server that takes .creds files."""
import base64
import json
import os

from nats_server import fetched


class Key:
    def __init__(self, kind):
        nkeys = fetched("nkeys")
        self.seed = nkeys.encode_seed(os.urandom(32), getattr(nkeys, f"PREFIX_BYTE_{kind}")).decode()
        self.pair = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public = self.pair.public_key.decode()

    def issue(self, subject, kind, **claims):
        """A JWT for another key."""
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        parts = ({"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iss": self.public, "sub": subject.public, "iat": 1, "nats": {"type": kind, "version": 2, **claims}})
        signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + encode(self.pair.sign(signed))).decode()


def make_operator(credentials_file):
    """Writes the user's file, and gives the server's configuration."""
    operator, system, account, user = Key("OPERATOR"), Key("ACCOUNT"), Key("ACCOUNT"), Key("USER")
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "mem_storage", "disk_storage", "streams", "consumer"), -1)
    credentials_file.write_text(
        f"-----BEGIN NATS USER JWT-----\n{account.issue(user, 'user', **unlimited)}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n")
    return (f'operator: "{operator.issue(operator, "operator")}"\nsystem_account: {system.public}\nresolver: MEMORY\n'
            f'resolver_preload: {{ {system.public}: "{operator.issue(system, "account")}",\n'
            f'{account.public}: "{operator.issue(account, "account", limits=limits)}" }}')
