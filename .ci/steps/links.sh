# No link in rustdoc's front page or manual leads nowhere.
python3 - target/doc/perceptra <<'END'
import re, sys
from pathlib import Path

root = Path(sys.argv[1])
pages = [root / "index.html", *root.glob("manual/*/index.html")]
dead = [
    f"{page}: {link}"
    for page in pages
    for link in re.findall(r'<(?:a|img) [^>]*?(?:href|src)="([^"#:]+)[#"]', page.read_text())
    if not (page.parent / link).exists()
]
print(*dead, sep="\n")
sys.exit(bool(dead) or len(pages) <= len(list(Path("docs").glob("*.md"))))
END
