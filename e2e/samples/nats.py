"""As much of the NATS text protocol as it takes to copy messages. Python's standard library has no client."""

import base64
import json
import socket
from collections.abc import Iterator

from faults.process import Json


class Connection:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._reader = self._socket.makefile("rb")
        self._send('CONNECT {"verbose": false, "headers": true}')
        self._send("SUB sample.reply 1")

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def listen_to_questions(self) -> None:
        self._send("SUB _INBOX.*.questions.> 2")
        self._send("SUB _INBOX.*.answers.> 3")
        self._received()

    def questions(self) -> list[Json]:
        """The questions that were answered since `listen_to_questions`, each distinct one with its last answer."""
        messages = self._received()
        by_subject = {message["subject"]: message for message in messages}
        exchanges = {}
        for message in messages:
            if answer := by_subject.get(message["reply"]):
                exchanges[message["subject"], message["payload"]] = {"request": message, "reply": answer}
        return list(exchanges.values())

    def last_sequence(self, stream: str) -> int:
        return int(self._request(f"STREAM.INFO.{stream}", {})["state"]["last_seq"])

    def stored(self, stream: str) -> Iterator[Json]:
        """Every message in the stream, with its header block and its payload in base64."""
        sequence, last = 0, self.last_sequence(stream)
        while sequence < last:
            message = self._request(f"STREAM.MSG.GET.{stream}", {"seq": sequence + 1, "next_by_subj": ">"})["message"]
            sequence = message["seq"]
            place = {"sequence": sequence, "time": message["time"], "subject": message["subject"]}
            yield place | {"headers": message.get("hdrs", ""), "payload": message.get("data", "")}

    def _request(self, operation: str, body: Json) -> Json:
        text = json.dumps(body)
        self._send(f"PUB $JS.API.{operation} sample.reply {len(text)}\r\n{text}")
        message = None
        while message is None:
            message = self._message(self._line())
        answer: Json = json.loads(base64.b64decode(message["payload"]))
        assert "error" not in answer, f"NATS refused {operation}: {answer['error']}"
        return answer

    def _received(self) -> list[Json]:
        self._send("PING")
        messages = []
        while (words := self._line()) != ["PONG"]:
            if message := self._message(words):
                messages.append(message)
        return messages

    def _line(self) -> list[str]:
        words = self._reader.readline().decode().split()
        assert words and words[0] != "-ERR", f"NATS closed the connection: {words}"
        if words == ["PING"]:
            self._send("PONG")
        return words

    def _message(self, words: list[str]) -> Json | None:
        """Reads the body that follows a line, if it announces one."""
        if words[0] == "MSG":
            header_bytes, reply = 0, words[3:-1]
        elif words[0] == "HMSG":
            header_bytes, reply = int(words[-2]), words[3:-2]
        else:
            return None
        body = self._reader.read(int(words[-1]) + 2).removesuffix(b"\r\n")
        headers, payload = (base64.b64encode(part).decode() for part in (body[:header_bytes], body[header_bytes:]))
        return {"subject": words[1], "reply": "".join(reply), "headers": headers, "payload": payload}

    def _send(self, line: str) -> None:
        self._socket.sendall(f"{line}\r\n".encode())
