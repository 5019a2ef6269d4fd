"""The proxy for tests in other languages: python -m harness.proxy BOOTSTRAP.

It prints its own bootstrap. Then it answers each line `[method, arguments...]` with a line
`{"result": ...}` or `{"error": ...}`, until its input ends.
"""

import json
import sys
from typing import Any

from harness.proxy import Exchange, Proxy


def _plain(value: Any) -> Any:
    if isinstance(value, Exchange):
        return {
            "clientId": value.client_id,
            "connection": value.connection,
            "t": value.t,
            "answered": value.answered,
            "request": value.request.to_dict(),
            "reply": value.reply_frame and value.reply.to_dict(),
        }
    return str(value)


def main() -> None:
    with Proxy(sys.argv[1]) as proxy:
        print(json.dumps({"result": proxy.bootstrap}), flush=True)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            try:
                answer = {"result": getattr(proxy, method)(*arguments)}
            except (TypeError, ValueError) as error:
                answer = {"error": str(error)}
            print(json.dumps(answer, default=_plain), flush=True)


if __name__ == "__main__":
    main()
