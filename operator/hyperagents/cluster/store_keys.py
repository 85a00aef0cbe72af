"""The bundled store's keys. A folder's key is derived from the administrator's, so it need not be stored."""

import hashlib
import hmac

KEY_ID, KEY_SECRET = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
TEAM = "namespace."


def team_key(admin_secret: str, folder: str) -> tuple[str, str]:
    """The id and the secret of a folder's key."""
    return TEAM + folder, hmac.new(admin_secret.encode(), folder.encode(), hashlib.sha256).hexdigest()
