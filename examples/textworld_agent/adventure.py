"""An agent that plays TextWorld cooking games. The recipe is read once, and needed until the end."""

import tempfile
from pathlib import Path

import textworld
from filelock import FileLock
from textworld.challenges import CHALLENGES

GAMES = Path(__file__).with_name("games")
MAX_STEPS = 60
SYSTEM = (
    "You are playing a text game. Reply with one command and nothing else, such as `go north`, "
    "`examine cookbook`, `take carrot`, `dice carrot with knife`, `cook carrot with oven` or `prepare meal`."
)


def game_for(task):
    """Generated on this machine from the task's seed, the first time that it is played."""
    GAMES.mkdir(exist_ok=True)
    game = GAMES / f"{task['seed']}-{task['rooms']}-{task['ingredients']}.z8"
    with FileLock(game.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=GAMES) as drafts:
        if not game.exists():
            options = textworld.GameOptions()
            options.seeds, options.path = task["seed"], str(Path(drafts, game.name))
            count = task["ingredients"]
            settings = {"recipe": count, "take": count, "go": task["rooms"], "cook": True, "cut": True}
            _, make, _ = CHALLENGES["tw-cooking"]
            design = make({**settings, "recipe_seed": 0, "split": None}, options)
            draft = Path(textworld.generator.compile_game(design, options))
            draft.with_suffix(".json").replace(game.with_suffix(".json"))
            draft.replace(game)
    return str(game)


def _words_of(screen):
    """Without the title art, blank lines and padding."""
    return "\n".join(" ".join(line.split()) for line in screen.splitlines() if any(map(str.isalpha, line)))


def agent(task, chat):
    world = textworld.start(game_for(task), textworld.EnvInfos(won=True))
    world.seed(1)
    state = world.reset()
    messages = [{"role": "system", "content": SYSTEM}]
    for _ in range(MAX_STEPS):
        messages.append({"role": "user", "content": _words_of(state.feedback)})
        messages.append(reply := chat(messages))
        command = (reply["content"] or "").strip("`> \n").partition("\n")[0]
        state, _, is_over = world.step(command[:100] or "look")
        if is_over:
            break
    return float(state["won"])
