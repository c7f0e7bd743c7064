"""Uses the console without a browser: follows its links and submits its forms as they are filled in."""

import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Form:
    action: str
    fields: dict[str, str] = field(default_factory=dict)
    # By its label, the field that each button adds.
    buttons: dict[str, dict[str, str]] = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self, status: int, html: str) -> None:
        super().__init__()
        self.status, self.text = status, ""
        self.forms: list[Form] = []
        self.links: dict[str, str] = {}
        self._open: tuple[str, dict[str, str]] = ("", {})
        self._select = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self._open = (tag, attributes)
        if tag == "form":
            self.forms.append(Form(attributes["action"]))
        elif tag == "input" and attributes.get("type") != "checkbox":
            self.forms[-1].fields[attributes["name"]] = attributes.get("value", "")
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "option" and "selected" in attributes:
            self.forms[-1].fields[self._select] = attributes["value"]

    def handle_endtag(self, tag: str) -> None:
        self._open = ("", {})

    def handle_data(self, data: str) -> None:
        self.text += data
        tag, attributes = self._open
        if tag == "a":
            self.links[data] = attributes.get("href", "")
        elif tag == "textarea":
            self.forms[-1].fields[attributes["name"]] = data
        elif tag == "button":
            self.forms[-1].buttons[data] = {attributes["name"]: attributes["value"]} if "name" in attributes else {}


class Visitor:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.cookies = urllib.request.HTTPCookieProcessor()
        self.press(self.open("/"), "Sign in", token=token)

    def open(self, path: str, form: dict[str, str] | None = None) -> Page:
        data = None if form is None else urllib.parse.urlencode(form).encode()
        request = urllib.request.Request(self.url + path, data, {"Origin": self.url})
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({}), self.cookies).open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return Page(reply.status, reply.read().decode())

    def press(self, page: Page, label: str, **typed: str) -> Page:
        forms = [form for form in page.forms if label in form.buttons]
        assert forms, f"the page has no button {label}: {page.text}"
        return self.open(forms[0].action, forms[0].fields | typed | forms[0].buttons[label])

    def is_signed_in(self) -> bool:
        return "Sign out" in self.open("/").text
