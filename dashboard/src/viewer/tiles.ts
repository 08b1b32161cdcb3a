import OpenSeadragon from "openseadragon";

import { delayAfter, Refusal, send } from "../api/client";

export interface Frame {
  width: number;
  height: number;
}

export interface Layer {
  /** A picture route with its query, to which each tile adds its window. */
  url: string;
  opacity: number;
  /** Stands on the viewer for as long as any of this picture does. */
  mark?: string;
}

export const RECONSTRUCTION = "Reconstruction, not measured";

// It warns of each tile that arrives after its picture was replaced, which is routine here.
Object.assign(OpenSeadragon, { console: { ...console, warn: console.debug } });

const OVERVIEW_PX = 1024;
const DEPTHS = new WeakMap<OpenSeadragon.TiledImage, number>();

function tileSource(
  { width, height }: Frame,
  url: string,
  fetchTile: (url: string) => Promise<Blob | null>,
) {
  const maxLevel = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / OVERVIEW_PX)));
  // A small frame is one request. A large one comes in quarters, so that the first shows early.
  const tileSize = maxLevel ? OVERVIEW_PX / 2 : OVERVIEW_PX;
  const source = new OpenSeadragon.TileSource({ width, height, tileSize, minLevel: 0, maxLevel });
  source.hasTransparency = () => true;
  source.getTileUrl = (level, x, y) => {
    const step = 2 ** (maxLevel - level);
    const side = tileSize * step;
    const [bottom, b] = [Math.min((y + 1) * side, height), Math.min((x + 1) * side, width)];
    return `${url}&top=${y * side}&bottom=${bottom}&a=${x * side}&b=${b}&step=${step}`;
  };
  source.downloadTileAbort = () => {};
  source.downloadTileStart = async (job) => {
    const png = await fetchTile(job.src);
    const bitmap = png && (await createImageBitmap(png));
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = bitmap ? [bitmap.width, bitmap.height] : [tileSize, tileSize];
    const context = canvas.getContext("2d")!;
    if (bitmap) context.drawImage(bitmap, 0, 0);
    bitmap?.close();
    job.finish(context, null as never, "context2d");
  };
  return source;
}

interface Loaded {
  url: string;
  mark?: string;
  item: OpenSeadragon.TiledImage;
}

/** One layer of a viewer. A new picture loads behind the old one, so a change never flickers. */
export class Slot {
  private wanted?: Layer;
  private shown?: Loaded;
  private loading?: Layer;
  private isClosed = false;
  error?: string;

  constructor(
    private viewer: OpenSeadragon.Viewer,
    private frame: Frame,
    private depth: number,
    private onChange: () => void,
  ) {}

  get isCurrent() {
    return !this.loading && this.shown?.url === this.wanted?.url;
  }

  get mark() {
    return this.shown?.mark ?? this.loading?.mark;
  }

  close() {
    this.isClosed = true;
  }

  /** Pictures that are overtaken while one is loading are never asked for. */
  show(layer?: Layer) {
    this.wanted = layer;
    this.shown?.item.setOpacity(layer?.opacity ?? 0);
    if (!this.loading && !this.isCurrent) {
      if (layer) this.load(layer);
      else this.replace(undefined);
    }
    this.onChange();
  }

  private replace(next?: Loaded) {
    if (this.shown) this.viewer.world.removeItem(this.shown.item);
    this.shown = next;
  }

  private load(layer: Layer) {
    const { url, opacity, mark } = layer;
    [this.loading, this.error] = [layer, undefined];
    this.viewer.addTiledImage({
      tileSource: tileSource(this.frame, url, (tile) => this.fetchTile(tile)),

      opacity: this.shown ? 0 : opacity,
      preload: true,
      success: (event) => {
        const { item } = event as unknown as Loaded;
        const { world } = this.viewer;
        DEPTHS.set(item, this.depth);
        const items = Array.from({ length: world.getItemCount() }, (_, at) => world.getItemAt(at));
        world.setItemIndex(item, items.filter((each) => DEPTHS.get(each)! < this.depth).length);
        // OpenSeadragon is in the middle of walking its items when it calls this.
        item.whenFullyLoaded(() =>
          queueMicrotask(() => {
            if (this.isClosed) return;
            this.loading = undefined;
            this.replace({ url, mark, item });
            this.show(this.wanted);
          }),
        );
      },
    });
  }

  private async fetchTile(url: string) {
    while (!this.isClosed) {
      try {
        const png = await (await send(url)).blob();
        this.report(undefined);
        return png;
      } catch (error) {
        this.report((error as Error).message);
        if (error instanceof Refusal) break;
        await new Promise((resolve) => setTimeout(resolve, delayAfter(error)));
      }
    }
    return null;
  }

  private report(error?: string) {
    this.error = error;
    this.onChange();
  }
}
