"use strict";

// Two rows, the truth and the photo, from one camera. compare.py gives the data.
{
  const [A, B, TRUTH, PHOTO] = [0, 1, 2, 3];
  const data = JSON.parse(document.getElementById("gallery").textContent);
  const form = document.getElementById("choices");
  const section = form.parentElement;
  const choices = form.elements;
  const panes = document.getElementById("panes");
  const thumbnails = document.getElementById("thumbnails");
  const flips = [...document.querySelectorAll("#flips button")];
  const subjects = [...data.rows.map((name) => ({ name })), ...["Truth", "Photo"].map((name) => ({ name, isReference: true }))];
  const [truth, photo] = subjects.slice(-2);
  let front = A;

  const scene = () => data.scenes[choices.scene.selectedIndex];
  const rowOf = (subject) => !subject.isReference && scene().rows.find((row) => row.name === subject.name);

  function pictureOf(subject) {
    const byView = subject.isReference ? scene().references[subject.name] : rowOf(subject)?.pictures[choices.kind.value];
    const picture = data.pictures[byView?.[choices.view.selectedIndex]];
    return picture && `data:image/webp;base64,${picture}`;
  }

  // The choice stays where the new list has it too, and otherwise its place does.
  function offer(select, names) {
    const place = names.includes(select.value) ? names.indexOf(select.value) : Math.min(select.selectedIndex, names.length - 1);
    select.replaceChildren(...names.map((name) => new Option(name, name)));
    select.selectedIndex = Math.max(place, 0);
  }

  function showPane(pane, subject) {
    const figure = panes.children[pane];
    const letter = ["A", "B"][pane];
    const picture = pictureOf(subject);
    const image = figure.querySelector("img");
    figure.querySelector("strong").textContent = letter ? `${letter}: ${subject.name}` : subject.name;
    figure.querySelector("span").textContent = rowOf(subject)?.about ?? "";
    figure.querySelector("p").textContent = picture ? "" : `${subject.name} has no such picture of ${scene().name}.`;
    image.alt = subject.name;
    image.hidden = !picture;
    if (picture) image.src = picture;
    figure.classList.toggle("repeated", !letter && [choices.a, choices.b].some((select) => subjects[select.selectedIndex] === subject));
    figure.hidden = flips[pane].hidden = !letter && !picture;
  }

  function showScale() {
    const { white, whiteIs, unit } = scene().error;
    document.getElementById("white").textContent = whiteIs;
    document.getElementById("unit").textContent = unit;
    document.querySelectorAll("#scale span").forEach((tick, multiple, ticks) => {
      const distance = Number((multiple * white).toPrecision(3));
      tick.textContent = multiple === ticks.length - 1 ? `≥ ${distance}` : distance;
    });
  }

  function thumbnail(subject) {
    const button = document.createElement("button");
    button.append(Object.assign(new Image(), { src: pictureOf(subject), alt: "" }), subject.name);
    button.value = subjects.indexOf(subject);
    button.addEventListener("click", () => {
      choices.b.selectedIndex = button.value;
      front = B;
      showPanes();
      panes.children[B].scrollIntoView({ block: "nearest" });
    });
    return button;
  }

  function flipTo(pane) {
    front = flips[pane].hidden ? A : pane;
    [...panes.children].forEach((figure, place) => figure.classList.toggle("front", place === front));
    flips.forEach((button, place) => button.setAttribute("aria-pressed", place === front));
  }

  function showPanes() {
    showPane(A, subjects[choices.a.selectedIndex]);
    showPane(B, subjects[choices.b.selectedIndex]);
    showPane(TRUTH, truth);
    showPane(PHOTO, photo);
    for (const button of thumbnails.children) {
      button.classList.toggle("chosen", [choices.a, choices.b].some((select) => select.selectedIndex === Number(button.value)));
    }
    flipTo(front);
  }

  function show() {
    offer(choices.view, scene().views.map((view) => view.name));
    offer(choices.kind, scene().kinds);
    const [width, height] = scene().views[choices.view.selectedIndex].size;
    section.style.setProperty("--shape", width / height);
    Object.assign(section.dataset, { layout: choices.layout.value, kind: choices.kind.value });
    panes.classList.toggle("magnified", choices.magnify.checked);
    thumbnails.replaceChildren(...subjects.filter((subject) => !subject.isReference && pictureOf(subject)).map(thumbnail));
    showPanes();
    showScale();
  }

  form.addEventListener("change", (event) => {
    if (event.target === choices.a || event.target === choices.b) front = event.target === choices.a ? A : B;
    show();
  });
  flips.forEach((button, pane) => button.addEventListener("click", () => flipTo(pane)));
  panes.addEventListener("click", () => flipTo(front === A ? B : A));
  document.addEventListener("keydown", (event) => {
    if (!/^[1-4]$/.test(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault(); // a list that has the focus would jump to a name that starts with the digit
    flipTo(event.key - 1);
  });
  // All the panes are magnified about the same point.
  for (const frame of panes.querySelectorAll("figure > div")) {
    frame.addEventListener("pointermove", (event) => {
      const box = frame.getBoundingClientRect();
      const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
      panes.style.setProperty("--focus", shares.map((share) => `${100 * share}%`).join(" "));
    });
  }

  offer(choices.scene, data.scenes.map(({ name }) => name));
  for (const select of [choices.a, choices.b]) offer(select, subjects.map(({ name }) => name));
  choices.a.selectedIndex = data.pair[A];
  choices.b.selectedIndex = data.pair[B] ?? subjects.indexOf("Truth" in scene().references ? truth : photo);
  show();
}
