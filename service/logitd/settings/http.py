"""Settings of the HTTP port."""

import re

from pydantic import Field, SecretStr, field_validator

from logitd.settings.group import Group


class HttpSettings(Group):
    title = "HTTP"

    host: str = Field("127.0.0.1", description="The address to listen on; :: is all, of IPv4 and IPv6.")
    port: int = Field(9464, ge=0, le=65535, description="The port to listen on; 0 takes any free one.")
    token: SecretStr | None = Field(None, description="A bearer token that guards predictions and the model.")
    allow_anonymous: bool = Field(False, description="Serve them beyond loopback without a token.")

    def opens_port(self, is_finite: bool) -> bool:
        """A job that ends by itself opens a port only if one is named."""
        return not is_finite or "port" in self.model_fields_set

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        """Strips the token, since a secret that was made from a file often ends in a newline."""
        if token is None:
            return None
        text = token.get_secret_value().strip()
        if not re.fullmatch(r"[ -~]+", text):
            raise ValueError("takes printable ASCII, and cannot be empty")
        return SecretStr(text)
