// A chart spells out the value that is nearest to a pointer or a finger, or that the arrow keys reach.
for (const figure of all("figure:has(.mark)")) {
  const marks = all(".mark", figure), picture = figure.querySelector(".picture");
  const readout = figure.appendChild(make("figcaption", { ariaLive: "polite", textContent: "Point, tap or use the arrow keys for values." }));
  let chosen = -1;

  function choose(index) {
    marks[chosen]?.classList.remove("chosen");
    marks[chosen = index].classList.add("chosen");
    readout.textContent = marks[index].querySelector("title").textContent;
  }

  Object.assign(picture, { tabIndex: 0, role: "group", ariaLabel: figure.querySelector("svg").ariaLabel });
  picture.onpointermove = picture.onpointerdown = event => {
    const distances = marks.map(mark => {
      const { x, y, width, height } = mark.getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    });
    choose(distances.indexOf(Math.min(...distances)));
  };
  picture.onkeydown = event => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(chosen < 0 ? 0 : (chosen + step + marks.length) % marks.length);
    marks[chosen].scrollIntoView({ block: "nearest", inline: "nearest" });
  };
}
