"""answer.py SOURCE FUNCTION [ARGUMENT]...: calls a function of SOURCE, and prints its result as a line of JSON."""

import json
import sys
import traceback
from typing import Any

# The mark sets the answer apart from whatever the function's imports print.
ANSWER_MARK = "xtask-answer:"


def main() -> None:
    source, function, *arguments = sys.argv[1:]
    names: Any = {"__name__": "questions"}
    try:
        exec(source, names)
        answer = {"Returned": names[function](*arguments)}
    except Exception as error:
        traceback.print_exc()
        # torch wraps the loader's error, which is the one that explains anything.
        cause = error.__cause__ or error
        answer = {"Raised": f"{type(cause).__name__}: {cause}"}
    print(f"\n{ANSWER_MARK}{json.dumps(answer)}", flush=True)


if __name__ == "__main__":
    main()
