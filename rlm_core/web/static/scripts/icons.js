const SVG = "http://www.w3.org/2000/svg";
const RING = "M3.5 12a8.5 8.5 0 1 0 17 0a8.5 8.5 0 1 0-17 0";

const PATHS = {
  logo: "M4 4h16v16H4zM4 9.5h10.5V20M4 15h5v5",
  projects: "M3.5 7a2 2 0 0 1 2-2H9l2 2.5h7.5a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2h-13a2 2 0 0 1-2-2z",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  queries: "M4 5h9M7 5v12a2 2 0 0 0 2 2h1M7 10a2 2 0 0 0 2 2h1M13.5 12H20M13.5 19H20",
  contexts: "M6 3.5h8l4.5 4.5v12.5H6zM13.5 3.5v5h5M9.5 13h5.5M9.5 16.5h5.5",
  tools: "M5 7l5 5-5 5M12.5 17.5H19",
  tokens: "M4 15.5a4 4 0 1 0 8 0a4 4 0 1 0-8 0M11 12.5 19.5 4M16.5 7l3 3",
  spending: "M5 20v-7M12 20V4M19 20V9",
  setup: "M9 3v4M15 3v4M6 7h12v4a6 6 0 0 1-12 0zM12 17v4",
  menu: "M4 7h16M4 12h16M4 17h16",
  system: "M3.5 5h17v11h-17zM9 20h6M12 16v4",
  light:
    "M8.5 12a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M12 3v2M12 19v2M3 12h2M19 12h2M5.6 5.6 7 7M17 17l1.4 1.4M5.6 18.4 7 17M17 7l1.4-1.4",
  dark: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  add: "M12 5v14M5 12h14",
  close: "M7 7l10 10M17 7 7 17",
  copy: "M9 9h11v11H9zM5.5 15H4V4h11v1.5",
  branch: "M7 4v16M7 15c0-4 10-1 10-7M14.5 5.5a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",
  back: "M14 6l-6 6 6 6",
  done: `${RING}M8.5 12.5l2.5 2.5 4.5-5.5`,
  warning: `${RING}M12 7.5v5.5M12 16.3v.2`,
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
