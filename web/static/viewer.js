// Show a tile's details over the grid.
import { complain, fetchFragment, find, findAll, on } from "./page.js";

const viewer = find("#viewer");
let current;

export async function view(tile) {
  current = tile;
  try {
    const content = await fetchFragment(find("[data-view]", tile).href);
    if (current !== tile) return;
    find("details", content)?.toggleAttribute("open", Boolean(find("details[open]", viewer)));
    find("#viewed").replaceChildren(content);
    if (!viewer.open) viewer.showModal();
  } catch (error) {
    complain(error);
  }
}

export function step(by) {
  const tiles = findAll(".tile");
  const next = tiles[tiles.indexOf(current) + by];
  if (!next) return;
  next.scrollIntoView({ block: "nearest" }); // So that the grid behind goes on loading.
  view(next);
}

on("click", "[data-view]", (link, event) => {
  event.preventDefault();
  view(link.closest(".tile"));
});
on("click", "[data-step]", (button) => step(Number(button.dataset.step)));
on("click", "[data-close]", (button) => button.closest("dialog").close());
viewer.addEventListener("close", () => {
  find(".shot", current).focus();
  current = null;
});
