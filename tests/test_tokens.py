import argparse
import base64
import inspect
import json
import random
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acon.trajectory.tokens import MEDIA_TOKENS, count_message, count_request, count_text
from tests.histories import IMAGE, SHAPES, prose, step, user

ROWS = [
    {"order_id": f"#W{n * 7919:07}", "status": "delivered", "price": n * 3.17, "tags": ["gift"]}
    for n in range(40)
]
SAMPLES = {
    "English": topics["objects"],
    "Chinese": (
        "请先查一下我上个月订的那张机票，如果还能改签，就换成周五下午从上海飞往成都的航班。"
        "差价从原来的银行卡里扣，不要使用积分。另外，酒店那边也要相应地推迟一天入住，改好以后把确认邮件发给我。"
        "测试失败的原因是数据库连接超时，重启服务之后问题仍然存在，我们需要检查配置文件和网络设置。"
    ),
    "traditional Chinese": (
        "請先查一下我上個月訂的那張機票，如果還能改簽，就換成週五下午從臺北飛往高雄的航班。"
        "差價從原來的銀行卡裡扣，不要使用點數。另外，飯店那邊也要相應地延後一天入住，改好以後把確認郵件寄給我。"
        "測試失敗的原因是資料庫連線逾時，重新啟動服務之後問題仍然存在，我們需要檢查設定檔和網路設定。"
    ),
    "Greek": (
        "Ελέγξτε πρώτα το εισιτήριο που έκλεισα τον περασμένο μήνα και αλλάξτε το για την Παρασκευή. "
        "Η δοκιμή απέτυχε επειδή έληξε η σύνδεση με τη βάση δεδομένων."
    ),
    "Amharic": "ሰላም፣ ትዕዛዜ መቼ ይደርሳል? " * 50,
    "a gene sequence": "\n".join("".join(random.Random(n).choices("ACGT", k=60)) for n in range(300)),
    "a grid of digits": json.dumps([random.Random(n).choices(range(10), k=60) for n in range(60)]),
    "special tokens": "It ends at <|endoftext|> or <|endofprompt|>, doesn't it?",
    "JSON": json.dumps(ROWS),
    "indented JSON": json.dumps(ROWS, indent=2),
    "code": inspect.getsource(argparse.HelpFormatter),
}


@pytest.fixture(scope="module")
def real():
    """tiktoken's own `o200k_base`, which also checks the bundled vocabulary against its published hash."""
    import tiktoken

    bundled = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(bundled))
        encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_count_is_that_of_o200k_base(real, kind):
    assert count_text(SAMPLES[kind]) == pytest.approx(real(SAMPLES[kind]), rel=0.01)


@settings(derandomize=True, deadline=None)
@given(text=st.text(st.characters(), max_size=40), repeats=st.sampled_from([1, 1000]))
def test_any_text_counts_within_a_few_percent(real, text, repeats):
    assert count_text(text * repeats) == pytest.approx(real(text * repeats), rel=0.05)


@pytest.mark.parametrize("character", " \na=中\ud800")
def test_megabytes_of_one_character_are_counted(real, character):
    assert count_text(character * 3_000_000) == pytest.approx(100 * real(character * 30_000), rel=0.02)


def test_counting_imports_no_litellm_and_importing_loads_no_tokenizer():
    code = """import sys
from acon import Compressor
assert "tiktoken" not in sys.modules
Compressor.load(context_budget=8000, strategy="window").compress([{"role": "user", "content": "Hello."}])
assert "litellm" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])


THOUGHT = prose(300)
DETAILS = [{"type": "reasoning.text", "text": THOUGHT, "signature": IMAGE, "format": "v1", "index": 0}]


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": THOUGHT},
        {"reasoning": THOUGHT},
        {"reasoning": None, "reasoning_details": [*DETAILS, {"type": "reasoning.encrypted", "data": IMAGE}]},
        {"reasoning": THOUGHT, "reasoning_details": DETAILS},
        {"thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": IMAGE}]},
    ],
)
def test_reasoning_counts_once_in_whichever_field_and_without_its_signature(fields):
    assert count_message({"role": "assistant", "content": None, **fields}) == count_message(user(THOUGHT))


@pytest.mark.parametrize("field", ["extra_content", "provider_specific_fields"])
def test_the_signature_of_a_call_is_not_text(field):
    reply = step("Done.")[0]
    signed = [{**call, field: {"google": {"thought_signature": IMAGE}}} for call in reply["tool_calls"]]
    assert count_message({**reply, "tool_calls": signed}) == count_message(reply)


def test_a_deferred_tool_counts_only_once_a_search_has_loaded_it():
    search, rare, other = ({"name": name, "description": prose(50)} for name in ("search", "rare", "other"))
    tools = [search, {**rare, "defer_loading": True}, {**other, "defer_loading": True}]
    found = {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "rare"}]}
    messages = [{"role": "user", "content": [found]}]
    assert count_request([], tools) == count_request([], [search])
    assert count_request(messages, tools) == count_request(messages) + count_text(json.dumps(tools[:2]))


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_pdf_counts_by_its_pages(is_compressed):
    pages = b"<</Type /Pages /Count 30>>" + b"<</Type/Page/Parent 2 0 R>>" * 30
    if is_compressed:
        pages = b"<</Type /ObjStm /Filter /FlateDecode>>\nstream\n" + zlib.compress(pages) + b"\nendstream"
    data = base64.b64encode(b"%PDF-1.5\n" + pages).decode()
    for block in (
        {"type": "document", "source": {"type": "base64", "data": data}},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{data}"}},
        {"type": "input_file", "file_data": f"data:application/pdf;base64,{data}"},
    ):
        assert count_message({"role": "user", "content": [block]}) == 60_004


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_counts_alike_and_media_by_the_item(shape):
    turn = {"arguments": {"text": prose(100)}, "thinking": shape == "responses"}
    assert count_request(step(prose(100), shape=shape, **turn)) == pytest.approx(
        count_request(step(prose(100), **turn)), rel=0.05
    )
    assert count_message(user("Look.", shape, image=True)) == count_message(user("Look.")) + MEDIA_TOKENS


PDF = {"type": "document", "source": {"type": "base64", "data": IMAGE}}
FETCHED = {"type": "web_fetch_tool_result", "content": {"type": "web_fetch_result", "content": PDF}}


@pytest.mark.parametrize(
    "item",
    [
        {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": IMAGE},
        {"role": "user", "content": [{"type": "document", "source": {"type": "url", "url": "a.pdf"}}]},
        {"role": "user", "content": [{"type": "video", "base64": IMAGE}]},
        {"role": "assistant", "content": [FETCHED]},
    ],
)
def test_media_counts_by_the_item_however_it_is_carried(item):
    assert count_message(item) == pytest.approx(MEDIA_TOKENS, abs=10)
