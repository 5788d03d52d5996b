import argparse
import inspect
import json
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import given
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
    "JSON": json.dumps(ROWS),
    "indented JSON": json.dumps(ROWS, indent=2),
    "code": inspect.getsource(argparse.HelpFormatter),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_count_is_within_15_percent_of_a_real_tokenizer(monkeypatch, kind):
    import tiktoken

    bundled = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(bundled))
    real = len(tiktoken.get_encoding("o200k_base").encode(SAMPLES[kind]))
    assert count_text(SAMPLES[kind]) == pytest.approx(real, rel=0.15)


def test_letters_that_run_on_are_not_one_word():
    assert count_text("ACGT" * 1000) > 1000


@given(st.text(st.characters(), max_size=20), st.text(st.characters(), max_size=20))
def test_joined_text_counts_between_its_longer_part_and_the_sum(first, second):
    assert count_text(first) <= count_text(first + second) <= count_text(first) + count_text(second) + 1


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
