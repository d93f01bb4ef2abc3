// Uses a flame graph as a person would, through the mouse and the keyboard and what is drawn.
"use strict";

window.visit = (steps) => {
  const canvas = document.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const text = (selector) => document.querySelector(selector).innerText;
  const press = (target, key) => target.dispatchEvent(new window.KeyboardEvent("keydown", { key, bubbles: true }));

  // The names on the canvas, caught as it is drawn again. Files are drawn fainter.
  function labels() {
    const drawn = [];
    pen.fillText = (label, x, y) => pen.globalAlpha === 1 && drawn.push({ label, x, y });
    document.querySelector("main").dispatchEvent(new window.Event("scroll"));
    return drawn;
  }

  function mouse(type, name) {
    const { x, y } = labels().find(({ label }) => label === name);
    const { left, top } = canvas.getBoundingClientRect();
    const where = { clientX: left + x, clientY: top + y, bubbles: true };
    document.elementFromPoint(where.clientX, where.clientY).dispatchEvent(new window.MouseEvent(type, where));
  }

  const actions = {
    rows: () => Object.values(Object.groupBy(labels(), ({ y }) => `y${y}`)).map((row) => row.map(({ label }) => label)),
    hover: (name) => (mouse("mousemove", name), text("#tip")),
    click: (name) => mouse("click", name),
    colour(name) {
      const { x, y } = labels().find(({ label }) => label === name);
      return [...pen.getImageData(x - 2, y, 1, 1).data];
    },
    button: (start) => [...document.querySelectorAll("button")].find((button) => button.innerText.startsWith(start)).click(),
    key: (key) => void press(document.body, key),
    search(query) {
      press(document.body, "/");
      document.execCommand("insertText", false, query);
      return text("#matched");
    },
    scroll: (pixels) => void (document.querySelector("main").scrollTop = Number(pixels)),
    table: () => [...document.querySelectorAll("tbody tr")].map((row) => row.innerText.trim().replace(/\s+/g, " ")),
    text,
  };
  const seen = steps.map(([action, argument]) => {
    try {
      return actions[action](argument) ?? null;
    } catch (error) {
      return `${action} ${argument}: ${error}`;
    }
  });
  document.body.textContent = `seen:${encodeURIComponent(JSON.stringify(seen))}:`;
};
