// A list of any length whose lines wrap. Of a long list, only the lines in sight are in the page.
//
// Heights are not known until lines are drawn. So, scrolled by a share p of the way, the point
// at p of the list is put at p of the box's height, and the lines are laid out around it.

const LINE = 30; // pixels: the least height of a line, as in the style sheet
const MOST_DRAWN = 300; // lines of a list that is drawn whole
const MOST_PIXELS = 8e6; // browsers cap an element's height

class Scroller {
  // `fill(start, stop)` puts those lines into #lines.
  constructor(fill) {
    this.fill = fill;
    this.length = 0;
    [this.box, this.lines] = [byId("outline"), byId("lines")];
    this.box.addEventListener("scroll", () => this.long && this.draw());
    new ResizeObserver(() => this.long && this.draw()).observe(this.box);
  }

  get long() {
    return this.length > MOST_DRAWN;
  }

  get range() {
    return this.box.scrollHeight - this.box.clientHeight;
  }

  resize(length) {
    const top = this.box.scrollTop;
    this.length = length;
    byId("extent").style.height = this.long ? `${Math.min(length * LINE, MOST_PIXELS)}px` : "";
    this.draw();
    this.scrollTo(top);
  }

  scrollTo(top) {
    this.box.scrollTop = top;
    if (this.long) this.draw();
  }

  draw() {
    const { box, lines, length } = this;
    const share = Math.min(box.scrollTop / (this.range || 1), 1);
    const point = Math.min(share * length, length - 1e-6);
    const reach = (part) => (this.long ? Math.ceil((part * box.clientHeight) / LINE) + 2 : length);
    const anchor = Math.floor(point);
    this.start = Math.max(anchor - reach(share), 0);
    this.fill(this.start, anchor + reach(1 - share));
    if (!this.long) return void (lines.style.top = "");
    const { offsetTop, offsetHeight } = this.element(anchor);
    const above = offsetTop + (point - anchor) * offsetHeight;
    lines.style.top = `${Math.round(box.scrollTop + share * box.clientHeight - above)}px`;
  }

  element(place) {
    return this.lines.children[place - this.start];
  }

  // Pixels from the top of the box to a line; NaN if it is not drawn.
  distance(place) {
    return this.element(place)?.getBoundingClientRect().top - this.box.getBoundingClientRect().top;
  }

  inSight(place) {
    const top = this.distance(place);
    return top > -1 && top + this.element(place).offsetHeight < this.box.clientHeight + 1;
  }

  // How many lines fill the box now.
  get page() {
    const mean = this.lines.offsetHeight / this.lines.children.length;
    return Math.max(Math.floor(this.box.clientHeight / mean) - 1, 1);
  }

  // Bring a line into sight, near the middle.
  reveal(place) {
    if (this.inSight(place)) return;
    const sure = (this.range * place) / (this.length - 1 || 1);
    if (this.long) this.scrollTo(sure);
    const mean = this.lines.offsetHeight / this.lines.children.length;
    const speed = this.long ? (mean * this.length) / this.box.scrollHeight : 1;
    const middle = (this.box.clientHeight - this.element(place)?.offsetHeight) / 2;
    this.scrollTo(this.box.scrollTop + (this.distance(place) - middle) / speed);
    if (this.long && !this.inSight(place)) this.scrollTo(sure);
  }
}
