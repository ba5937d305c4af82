"""What BlueOS and Cockpit read to offer the page, the widget and the joystick actions."""

import json
from typing import Any

from wavehold import __version__

NAME = "wavehold"
# Cockpit fills these in from its variables as it fires an action. The pilot makes the second.
VEHICLE_ADDRESS, SECRET_VARIABLE = "{{ vehicle-address }}", "{{ wavehold-secret }}"
BUTTONS = {"engage": "Hold", "stop": "Stop", "pause": "Pause", "resume": "Resume"}


def registration() -> dict[str, Any]:
    return {
        "name": NAME,
        "description": "Holds the vehicle still in waves",
        "icon": "mdi-waves",
        "company": "wavehold maintainers",
        "version": __version__,
        "webpage": "",
        "api": "",
        "new_page": False,
        "works_in_relative_paths": True,
        "extras": {"cockpit": "/cockpit.json"},
    }


def actions(page_url: str, secret: str) -> dict[str, dict[str, Any]]:
    """Cockpit's HTTP actions. It fills in no header, so the secret goes in the body."""
    return {
        name: {
            "name": f"{NAME}: {label}",
            "url": f"{page_url}api/{name}",
            "method": "POST",
            "headers": {"Content-Type": "text/plain"},  # which a browser sends with no preflight
            "urlParams": {},
            "body": json.dumps({"secret": secret}),
        }
        for name, label in BUTTONS.items()
    }


def cockpit_extras() -> dict[str, Any]:
    """Anyone can read this, so it holds no secret."""
    offered = actions(f"http://{VEHICLE_ADDRESS}/extensionv2/{NAME}/", SECRET_VARIABLE)
    return {
        "targetCockpitApiVersion": "1.0.0",
        "targetSystem": "cockpit",
        "widgets": [
            {
                "name": NAME,
                "iframeUrl": "/widget",
                "iconUrl": "/page/icon.svg",
                "useExtensionPathAsBaseUrl": True,
                "version": __version__,
            }
        ],
        "actions": [
            {
                "id": f"{NAME}-{name}",
                "name": config["name"],
                "type": "http-request",
                "config": config,
                "version": __version__,
            }
            for name, config in offered.items()
        ],
    }
