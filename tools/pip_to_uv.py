"""pip's settings as uv's, since uv installs far sooner but reads none of them."""

import ast

# Each of pip's settings with uv's variable, and what separates its values.
VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "constraint": ("UV_CONSTRAINT", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "timeout": ("UV_HTTP_TIMEOUT", " "),
    "default-timeout": ("UV_HTTP_TIMEOUT", " "),
    "no-cache-dir": ("UV_NO_CACHE", " "),
}
# These have no say in what is installed, or from where.
IGNORED = {
    "break-system-packages",
    "cache-dir",
    "config-file",
    "disable-pip-version-check",
    "no-color",
    "no-input",
    "progress-bar",
    "require-virtualenv",
    "retries",
    "root-user-action",
}
SECTIONS = ("global", "install", ":env:")  # a later one overrides an earlier one


def uv_environment(listing):
    """From the output of `pip config list`. None if some setting has no match, or is unclear."""
    found = {section: {} for section in SECTIONS}
    for line in listing.splitlines():
        name, _, value = line.partition("=")
        section, _, key = name.partition(".")
        try:
            found.get(section, {})[key] = ast.literal_eval(value).split()
        except (SyntaxError, ValueError, AttributeError):
            return None
    # Like pip, it takes the best match from any index, and trusts this computer's certificates.
    variables = {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}
    for section in SECTIONS:
        for key, words in found[section].items():
            if key in VARIABLES and words:
                variable, separator = VARIABLES[key]
                variables[variable] = separator.join(words)
            elif key not in IGNORED and words:
                return None
    return variables | {"UV_NO_CONFIG": "1"}
