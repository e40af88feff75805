// What Python sends. The page matches no boxes, computes no metric, and has no words of its own.
// A row is always the truth and a column the prediction, whichever way the matrix is shown.

/**
 * Where answers come from: the mailed file, or the live server. A model is its position, and a
 * score of null is the threshold in use.
 * @typedef {object} Source
 * @property {(model: number, score: Score) => Promise<Step>} step The file gives its nearest.
 * @property {(model: number, score: Score, position: number | null) => Promise<Curves | null>} curves
 * @property {(model: number, score: Score, cell: Cell, start: number) => Promise<Batch>} cell
 * @property {(list: number, start: number) => Promise<Batch>} list
 * @property {(model: number, score: Score, image: number) => Promise<Surroundings>} objects
 * @property {(layer: number) => Promise<LayerPicture | null>} layer
 * @property {(model: number, score: Score, query: ImageQuery, start: number) => Promise<Batch>} [images]
 */

/** @typedef {number | null} Score */
/** @typedef {(number | null)[]} Numbers Null is undefined. */
/** @typedef {[row: number, column: number]} Cell */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box */
/** @typedef {{search: string, label: string, outcome: string, sort: string}} ImageQuery */

/**
 * @typedef {object} Report
 * @property {Record<string, string>} words
 * @property {Record<string, string>} titles
 * @property {string[]} shareTexts
 * @property {string} rows
 * @property {string} normalize
 * @property {Model[]} models
 * @property {{model: number, stays: boolean}[]} lists
 * @property {string} marksKey Where the browser keeps this report's marks.
 * @property {Stored | null} stored Null where a server answers.
 */

/**
 * What no threshold changes.
 * @typedef {object} Model
 * @property {string} name
 * @property {string[]} labels
 * @property {Line[]} rows
 * @property {Line[]} columns
 * @property {boolean} perLabel
 * @property {[string, string]} axes
 * @property {Fold[]} folds
 * @property {number[][]} closeUps For each class, itself and those that it is mixed up with.
 * @property {Record<string, string>} captions What the cells hold, for each way to show them.
 * @property {Cell | null} firstCell
 * @property {Score[]} stops
 * @property {number} start
 * @property {ClassColumn[]} classColumns
 * @property {Record<string, Numbers>} classFigures
 * @property {Record<string, number | null>[]} averageFigures
 * @property {Record<string, string>} sentences For each kind of wrong cell.
 * @property {boolean} hasExamples
 * @property {boolean} countsExamples False where a cell sums weights or pixels.
 * @property {string} order
 * @property {CurveFacts | null} curves
 * @property {{mean_score: number[], hit_rate: number[], count: number[], title: string} | null} reliability
 */

/** @typedef {{line: number, name: string, short: string, isExtra: boolean}} Line */
/** @typedef {{limit?: number, title?: string, classes: number[], others?: Line | null, note: string}} Fold */
/** @typedef {{key: string, title: string, hint: string, isCount: boolean, lowIsBad: boolean}} ClassColumn */
/** @typedef {{first: number | null, title: string, note: string, rocTitle: string}} CurveFacts */

/**
 * The figures at one threshold.
 * @typedef {object} Step
 * @property {Score} score
 * @property {string} text
 * @property {{title: string, value: string, note: string}[]} tiles
 * @property {string} setting
 * @property {Record<string, string>} figures
 * @property {Record<string, number | null>} headline
 * @property {Record<string, Numbers>} classes
 * @property {{name: string, figures: Record<string, number | null>}[]} averages
 * @property {{row: number[], column: number[], count: number[], isRight: boolean[]}} cells
 *   The mistakes, largest first, then the right cells, and then those of each fold's others.
 * @property {number} mistakes
 * @property {Record<string, {shade: number[], share: number[] | null}>} paint
 *   For each of the cells. A share is a position in `shareTexts`, or -1 to show the count.
 */

/** @typedef {"pr" | "roc"} CurveKind */
/** @typedef {{points: Record<string, Numbers>, dot: Record<string, number | null>, auc?: number | null}} Curve */
/** @typedef {Record<CurveKind, Curve>} Curves */

/**
 * @typedef {object} Frame
 * @property {number} index
 * @property {string} name
 * @property {string} short
 * @property {[number, number]} size
 * @property {string | null} source
 * @property {Record<string, {box: Box, source: string}>} crops By a card's window.
 * @property {string} absent Why there is no picture.
 */

/** @typedef {{lines: string, joints: string}} Outline Two SVG paths. */
/** @typedef {{role: string, label: string, score: string, box: Box, outline: Outline | null}} Shape */
/** @typedef {{source: string, legend: [name: string, colour: string][]}} LayerPicture */

/**
 * One example.
 * @typedef {object} Card
 * @property {Frame | null} frame
 * @property {[x: number, y: number, side: number] | null} window Null shows the whole image.
 * @property {Shape[]} shapes
 * @property {[layer: number, title: string][]} layers
 * @property {Record<string, string>} fields
 * @property {string} reason
 * @property {Record<string, string> | null} record A suspect label's row, as cells of a CSV file.
 * @property {boolean} isRough Whether a box stands in for an outline.
 * @property {string[]} counts In the list of all images.
 */

/** @typedef {{cards: Card[], hasMore: boolean, total?: number}} Batch */

/** @typedef {Shape & {reason: string, state: "right" | "wrong" | "ignored" | "dropped"}} Neighbour */
/** @typedef {{objects: Neighbour[], total: number, isRough: boolean}} Surroundings */

// As they are sent: what several cards share is stored once, and named by its number.

/** @typedef {{frames: Record<number, Frame>, outlines: (Outline | null)[]}} Shared */
/** @typedef {[role: string, label: string, score: string, box: Box, outline: number]} SentShape */
/**
 * @typedef {[frame: number | null, window: Card["window"], shapes: SentShape[],
 *   layers: Card["layers"], fields: Card["fields"], reason: string,
 *   record?: Card["record"]]} SentCard
 */
/**
 * @typedef {object} SentObjects
 * @property {Record<number, [start: number, end: number, total: number]>} images
 * @property {boolean[]} isTruth
 * @property {number[]} label
 * @property {number[]} box Four numbers for each.
 * @property {Numbers} score
 * @property {boolean[]} isWrong
 * @property {boolean[]} isIgnored
 * @property {string[]} reason For a truth, why it would be missed.
 * @property {number[]} outline
 * @property {boolean[]} isKept At the threshold that was asked for: in a file, the one in use.
 * @property {number[]} lastStop In a file, the highest stop that keeps each.
 */
/**
 * @typedef {object} StoredModel
 * @property {Step[]} steps
 * @property {Record<string, Record<CurveKind, SentCurve>>} curves
 * @property {SentCard[]} cards
 * @property {Record<string, [card: number, first: number, last: number][]>} cells
 *   The examples of each cell in order, each with the stops at which it is there.
 * @property {number} perCell
 * @property {SentObjects | null} objects
 */
/** @typedef {{points: Curve["points"], dots: Record<string, Numbers>, auc?: number | null}} SentCurve */
/** @typedef {{models: StoredModel[], lists: {cards: SentCard[], total: number}[], outlines: Shared["outlines"]}} Stored */

/** @typedef {{model: Model, step: Step, cell: Cell | null}} View What is on screen. */

export {};
