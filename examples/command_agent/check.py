"""Exits with 0 if the agent named exactly the requests that failed."""

import json
import os
import re
import sys
from pathlib import Path

from incident import logs_for

lines = "\n".join(logs_for(json.load(sys.stdin)).values()).splitlines()
failed = {line.split()[0] for line in lines if line.endswith(" 500")}
named = set(re.findall(r"req_\w+", Path(os.environ["ACON_RUN_DIR"], "answer.txt").read_text()))
sys.exit(named != failed)
